// The load warp gathers keys from the pool into shared memory, kTilesAhead tiles early.
#pragma once

#include "verify_attn/wide/pipeline.cuh"

namespace verify_attn::wide {

template <typename Key>
__device__ void load_keys(const Problem<Key>& problem, Segment segment, Shared<Key>& shared,
                          unsigned lane) {
  constexpr int kTilesAhead = Shared<Key>::kTilesAhead, kEarlyTiles = Shared<Key>::kEarlyTiles;
  constexpr int kSlotsAhead = 8;  // steps: kv_indices comes from DRAM too
  const Key* tree_keys = problem.key(segment.request, 0);
  const int64_t* slots = problem.kv_indices + problem.kv_indptr[segment.request];

  // A token's position in the prefix, so negative in the tree. The last tile is filled up with
  // copies of the last token: they weigh nothing, but zero times a stray NaN would not be zero.
  const auto position = [&](int step, int token) {
    return min(segment.first_token(step) + token, segment.tokens - 1) - problem.nodes;
  };
  const auto slot_at = [&](int at) { return at < 0 ? at + problem.nodes : slots[at]; };
  const auto prefetch_slot = [&](int at) {
    if (at >= 0) ptx::prefetch_to_l2(slots + at);
  };

  // The lanes hold the slots of two tiles, and look up the next two a step early.
  static_assert(2 * kTileTokens == 32);
  int64_t slot = slot_at(position(0, lane));
  prefetch_slot(position(2, lane * (kSlotsAhead * kTileTokens / 32)));

#pragma unroll 1
  for (int step = 0; step < segment.tiles + kTilesAhead; ++step) {
    // The first step starts as soon as q has left its stages, and the copies catch up during it.
    if (step == kEarlyTiles) {
      ptx::await_copies<kEarlyTiles - 1>();
      ptx::block_barrier();
    } else if (step > kTilesAhead) {
      ptx::await_copies<kTilesAhead - 1>();
      ptx::block_barrier();
    }
    if (step < segment.tiles) {
      const Key* key = (position(step & ~1, lane) < 0 ? tree_keys : problem.pool) + slot * kKeyDim;
      if (step % 2) {
        slot = slot_at(position(step + 1, lane));
        prefetch_slot(position(step + 1 + kSlotsAhead, lane));
      }
#pragma unroll
      for (int i = 0; i < kCopiesPerTile; ++i) {
        const unsigned token = row_to_copy(i, lane);
        const uintptr_t from =
            __shfl_sync(~0u, reinterpret_cast<uintptr_t>(key), step % 2 * kTileTokens + token);
        shared.keys(step).copy(token, reinterpret_cast<const Key*>(from), lane, true);
      }
    }
    ptx::commit_copies();
  }
  ptx::block_barrier();  // the last tile has been scored
  ptx::block_barrier();  // and every stage is free
}

}  // namespace verify_attn::wide
