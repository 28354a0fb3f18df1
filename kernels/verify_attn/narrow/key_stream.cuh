// Where in the pool a value warp finds the keys that it copies.
#pragma once

#include "verify_attn/tile.cuh"

namespace verify_attn::narrow {

// Gives, tile after tile, the key that this lane helps to copy. kv_indices comes from DRAM too, so
// the eight lanes of a row look up its slots in eight tiles at once, eight tiles early.
template <typename Key>
class KeyStream {
 public:
  __device__ KeyStream(const Problem<Key>& problem, Segment segment, unsigned warp, unsigned lane)
      : pool_(problem.pool),
        tree_end_(problem.key(segment.request, 0) + problem.nodes * kKeyDim),
        slots_(problem.kv_indices + problem.kv_indptr[segment.request]),
        last_(segment.tokens - 1 - problem.nodes),
        position_(segment.first_token(lane % kLineChunks) + row_to_copy(warp, lane) -
                  problem.nodes) {
    look_up();
  }

  // Call it for each step in turn.
  __device__ const Key* next(unsigned step) {
    if (step % kLineChunks == 0) {
      key_ = (position_ < 0 ? tree_end_ : pool_) + slot_ * kKeyDim;
      position_ += kLineChunks * kTileTokens;
      look_up();
    }
    return reinterpret_cast<const Key*>(
        __shfl_sync(~0u, reinterpret_cast<uintptr_t>(key_), step, kLineChunks));
  }

 private:
  // The last tile is filled up with copies of the last token: they weigh nothing, but zero times a
  // stray NaN would not be zero.
  __device__ void look_up() {
    position_ = min(position_, last_);
    slot_ = position_;
    if (position_ >= 0) slot_ = slots_[position_];
  }

  const Key *pool_, *tree_end_, *key_ = nullptr;
  const int64_t* slots_;
  int64_t slot_;
  int last_, position_;  // in the prefix, so negative in the tree
};

}  // namespace verify_attn::narrow
