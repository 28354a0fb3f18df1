// The warps of a narrow block. pipeline.cuh says how they work together.
#pragma once

#include "verify_attn/narrow/score_warp.cuh"
#include "verify_attn/narrow/value_warp.cuh"

namespace verify_attn::narrow {

template <typename Key, int kBands>
struct Block {
  using Memory = Shared<Key, kBands>;
  using Columns = Quads<Key>;
  static constexpr int kThreads = 2 * kSlices * 32;

  __device__ static void run(const Problem<Key>& problem, const Partials& partials,
                             const Schedule& schedule, int span, Rows rows, Memory& shared,
                             unsigned warp, unsigned lane) {
    // Six bands leave no register to spare. Behind a shuffle, what follows from the lane is worked
    // out again for each segment, and not kept in local memory.
    const auto own_lane = [&] { return kBands < 6 ? lane : __shfl_sync(~0u, lane, lane); };
    if (warp < kSlices) {
      schedule.for_each_segment(span, [&](Segment segment) {
        score_keys(problem, segment, rows, shared, warp, own_lane());
      });
    } else {
      schedule.for_each_segment(span, [&](Segment segment) {
        sum_values(problem, partials, span, segment, rows, shared, warp - kSlices, own_lane());
      });
    }
  }
};

}  // namespace verify_attn::narrow
