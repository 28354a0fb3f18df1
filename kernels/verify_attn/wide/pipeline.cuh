// A wide block: 48 rows against a segment's tokens, 16 at a time.
//
// Shared memory is too small to hold the queries beside enough keys, so queries and outputs both
// live in registers, in different warps. All warps take step i together, between two barriers:
//
//   1 load warp                        starts copying a later tile, and waits for tile i + 1
//   3 score warps, 16 rows of q each   score tile i, and meanwhile turn tile i - 1's into weights
//   4 value warps, 128 columns each    add tile i - 2's weights x values, then fetch i - 1's
//
// A key is loaded once for both products, and a score is computed once. In a segment, every warp
// passes the same barriers: one for each tile, and two to drain.
#pragma once

#include "verify_attn/formats.cuh"
#include "verify_attn/partials.cuh"

namespace verify_attn::wide {

constexpr int kMmaRows = 16;
constexpr int kScoreWarps = ceil_div(kBlockRows, kMmaRows);
constexpr int kLoadWarp = kScoreWarps;  // so it has the fourth scheduler, which runs no score warp

// What the score warps hand to the value warps for a tile, lane to lane, in ptx::mma's layout.
struct Handoff {
  uint4 weights[kScoreWarps][32];
  float2 rescale[kScoreWarps][32];          // for the earlier sums of a lane's two rows, if...
  alignas(4) bool peak_moved[kScoreWarps];  // ...this is set
};

template <typename Key>
struct Shared {
  using Queries = Tile<bf16>[kScoreWarps];
  struct alignas(128) Results {
    Handoff handoffs[2];
    Softmax softmaxes[kScoreWarps * kMmaRows];
  };

  static constexpr int kStages = tiles_beside<Key>(sizeof(Results), kMaxStages);
  static constexpr int kTilesAhead = kStages - 2;  // the score and value warps each read one stage
  // On its way to registers, q borrows all but the first stages.
  static constexpr int kEarlyTiles =
      tiles_beside<Key>(sizeof(Results) + sizeof(Queries), kTilesAhead);

  union {
    Tile<Key> stages[kStages];
    struct {
      Tile<Key> stages[kEarlyTiles];
      Queries queries;
    } start;
  };
  Results results;

  // A step counts tiles from the segment's first.
  __device__ Tile<Key>& keys(unsigned step) { return stages[step % kStages]; }
  __device__ Handoff& handoff(unsigned step) { return results.handoffs[step % 2]; }
};

static_assert(kTileTokens == kMmaRows, "a tile holds a warp's q, and its weights are one operand");

}  // namespace verify_attn::wide
