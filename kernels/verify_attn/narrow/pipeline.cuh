// A narrow block: a few rows against a segment's tokens, 16 at a time.
//
// Keys are the 16-row operand of mma, so the block's rows come in bands of only 8, and its work
// shrinks with their number:
//
//   scores[16 tokens x 8 rows] += keys[16 tokens x 16 columns] * q[16 columns x 8 rows]
//   sums[16 columns x 8 rows]  += values[16 columns x 16 tokens] * weights[16 tokens x 8 rows]
//
// Four score warps each hold a slice of q's columns in registers, and four value warps a slice of
// the output's. All warps take step i together, between two barriers:
//
//   score warps                               value warps
//   add up the slices' scores of tile i - 1,  add weights x values for tile i - 2
//     and turn them into weights
//   multiply tile i by q                      fetch tile i - 1's values, and start a copy into
//                                               the stage that this frees
#pragma once

#include "verify_attn/formats.cuh"
#include "verify_attn/partials.cuh"

namespace verify_attn::narrow {

constexpr int kBandRows = 8;

__device__ inline void score_barrier() { ptx::group_barrier<1, kSlices * 32>(); }
__device__ inline void value_barrier() { ptx::group_barrier<2, kSlices * 32>(); }
static_assert(kCopiesPerTile == kSlices, "four warps copy a tile at once");

// What the score warps hand to the value warps for a tile. Warp w weighs bands w and w + 4.
template <int kBands>
struct alignas(128) Handoff {
  uint32_t weights[kBands][kTileTokens * kBandRows / 2];  // [token][row], in pairs
  float2 rescale[kBands][kBandRows / 2];                  // for a band's earlier sums, if...
  alignas(4) uint8_t peak_moved[kSlices];                 // ...this is set for its warp
};

template <typename Key, int kBands>
struct Shared {
  using Scores = float4[kBands][kSlices][32];
  using Queries = Tile<bf16>[ceil_div(kBands * kBandRows, kTileTokens)];
  struct alignas(128) Results {
    Handoff<kBands> handoffs[2];
    Softmax softmaxes[kBands * kBandRows];
  };

  static constexpr int kStages = tiles_beside<Key>(sizeof(Results) + sizeof(Scores), kMaxStages);
  // On its way to registers, q borrows all but the first stages.
  static constexpr int kEarlyTiles = tiles_beside<Key>(sizeof(Results) + sizeof(Queries), kStages);

  union {
    struct {
      Tile<Key> stages[kStages];
      Scores scores;
    } loop;
    struct {
      Tile<Key> stages[kEarlyTiles];
      Queries queries;
    } start;
  };
  Results results;

  // A step counts tiles from the segment's first.
  __device__ Tile<Key>& keys(unsigned step) { return loop.stages[step % kStages]; }
  __device__ Handoff<kBands>& handoff(unsigned step) { return results.handoffs[step % 2]; }
};

}  // namespace verify_attn::narrow
