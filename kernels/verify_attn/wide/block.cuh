// The warps of a wide block. pipeline.cuh says how they work together.
#pragma once

#include "verify_attn/wide/load_warp.cuh"
#include "verify_attn/wide/score_warp.cuh"
#include "verify_attn/wide/value_warp.cuh"

namespace verify_attn::wide {

template <typename Key>
struct Block {
  using Memory = Shared<Key>;
  using Columns = Quads<Key>;
  static constexpr int kThreads = (kScoreWarps + 1 + kSlices) * 32;

  __device__ static void run(const Problem<Key>& problem, const Partials& partials,
                             const Schedule& schedule, int span, Rows rows, Memory& shared,
                             unsigned warp, unsigned lane) {
    if (warp < kScoreWarps) {
      schedule.for_each_segment(
          span, [&](Segment segment) { score_keys(problem, segment, rows, shared, warp, lane); });
    } else if (warp == kLoadWarp) {
      schedule.for_each_segment(
          span, [&](Segment segment) { load_keys(problem, segment, shared, lane); });
    } else {
      schedule.for_each_segment(span, [&](Segment segment) {
        sum_values(problem, partials, span, segment, rows, shared, warp - kLoadWarp - 1, lane);
      });
    }
  }
};

}  // namespace verify_attn::wide
