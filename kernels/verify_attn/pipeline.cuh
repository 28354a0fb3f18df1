// One block of flash: 48 rows against a segment's tokens, 16 at a time.
//
// Shared memory is too small to hold the queries beside enough keys, so queries and outputs both
// live in registers, in different warps. All warps take step i together, between two barriers:
//
//   1 load warp                        starts copying tile i + 3, and waits for tile i + 1
//   3 score warps, 16 rows of q each   turn tile i - 1's scores into weights, then score tile i
//   4 value warps, 128 columns each    add weights x values for tile i - 2, then fetch i - 1's
//   values
//
// So the value warps use the tensor cores while the score warps are busy with the softmax. A key is
// loaded once for both products, and a score is computed once. In a segment, every warp passes the
// same barriers: one for each tile, and two to drain.
#pragma once

#include "verify_attn/partials.cuh"
#include "verify_attn/tile.cuh"

namespace verify_attn {

constexpr int kMmaRows = 16;
constexpr int kScoreWarps = kBlockRows / kMmaRows;
constexpr int kLoadWarp = kScoreWarps;  // so it has the fourth scheduler, which runs no score warp
constexpr int kValueWarps = 4;
constexpr int kBlockThreads = (kScoreWarps + 1 + kValueWarps) * 32;

constexpr int kStages = 5;
constexpr int kTilesAhead = kStages - 2;  // the score and value warps each read one stage

// On its way to registers, q borrows the last stages.
constexpr int kFirstQueryStage = kStages - kScoreWarps;

// What the score warps hand to the value warps for a tile, lane to lane, in ptx::mma's layout.
struct Handoff {
  uint4 weights[kScoreWarps][32];
  float2 rescale[kScoreWarps][32];          // for the earlier sums of a lane's two rows, if...
  alignas(4) bool peak_moved[kScoreWarps];  // ...this is set
};

struct Shared {
  Tile stages[kStages];
  Handoff handoffs[2];
  Softmax softmaxes[kBlockRows];

  // A step counts tiles from the segment's first.
  __device__ Tile& keys(unsigned step) { return stages[step % kStages]; }
  __device__ Handoff& handoff(unsigned step) { return handoffs[step % 2]; }
};

static_assert(sizeof(Shared) <= kMaxSharedBytes);
static_assert(kBlockRows % kMmaRows == 0 && kFirstQueryStage < kTilesAhead);
static_assert(kTileTokens == kMmaRows, "a tile holds a warp's q, and its weights are one operand");

// The block's rows of each request, from first to before end.
struct Rows {
  int first, end;
};

}  // namespace verify_attn
