// One block of flash: 48 rows against a segment's tokens, 16 at a time.
//
// Shared memory is too small to hold the queries beside enough keys, so queries and outputs both
// live in registers, in different warps. All warps take a step together, between two barriers:
//
//   1 load warp     starts copying tile i + 3, and sees that tile i + 1 has arrived
//   3 score warps   16 rows of q each:           weights = 2^(q . keys - peak)   for tile i
//   4 value warps   128 output columns each:     sums += weights . values        for tile i - 1
//
// A key is loaded once for both products, and a score is computed once. In a segment, every warp
// passes the same barriers: one when q is in registers, one for each tile, and two to drain.
#pragma once

#include "verify_attn/partials.cuh"

namespace verify_attn {

constexpr int kMmaRows = 16;
constexpr int kScoreWarps = kBlockRows / kMmaRows;
constexpr int kLoadWarp = kScoreWarps;  // so it has the fourth scheduler, which runs no score warp
constexpr int kValueWarps = 4;
constexpr int kBlockThreads = (kScoreWarps + 1 + kValueWarps) * 32;

constexpr int kStages = 5;
constexpr int kTilesAhead = kStages - 2;  // one stage is being scored, and one weighted

// On its way to registers, q borrows the last stages.
constexpr int kFirstQueryStage = kStages - kScoreWarps;

// Keys move in chunks of 16 bytes. With one spare chunk a row, neighbouring rows start in
// neighbouring banks, and ldmatrix meets no conflict.
constexpr int kKeyChunks = kKeyDim * sizeof(bf16) / sizeof(uint4);
using Tile = uint4[kTileTokens][kKeyChunks + 1];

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

// Starts a warp's copy of `rows` rows from anywhere, lane i giving row i's address. The rest of the
// tile gets zeros.
__device__ inline void copy_tile(Tile& tile, const bf16* lane_row, int rows, unsigned lane) {
  constexpr int kLineChunks = 8;  // an instruction copies one 128-byte cache line of four rows
  static_assert(kKeyChunks % kLineChunks == 0);
#pragma unroll
  for (int first = 0; first < kTileTokens; first += 32 / kLineChunks) {
    const int row = first + lane / kLineChunks;
    const uintptr_t address = __shfl_sync(~0u, reinterpret_cast<uintptr_t>(lane_row), row);
    const uint4* from = reinterpret_cast<const uint4*>(address) + lane % kLineChunks;
    uint4* to = tile[row] + lane % kLineChunks;
#pragma unroll
    for (int i = 0; i < kKeyChunks; i += kLineChunks) ptx::copy_async(to + i, from + i, row < rows);
  }
}

}  // namespace verify_attn
