// A value warp keeps 128 output columns of all 48 rows in registers, and adds each tile to them.
#pragma once

#include "verify_attn/pipeline.cuh"

namespace verify_attn {

constexpr int kWarpChunks = kValueDim / 8 / kValueWarps;  // of 8 columns: one mma's width

struct WeightedSums {
  float sums[kScoreWarps][kWarpChunks][4] = {};

  __device__ void add_tile(Shared& shared, int step, unsigned warp, unsigned lane) {
    uint4 weights[kScoreWarps];
    float2 rescale[kScoreWarps];
#pragma unroll
    for (int m = 0; m < kScoreWarps; ++m) {
      weights[m] = shared.handoff(step, m).weights[lane];
      rescale[m] = shared.handoff(step, m).rescale[lane];
    }
#pragma unroll
    for (int m = 0; m < kScoreWarps; ++m) {
      if (__all_sync(~0u, rescale[m].x == 1 && rescale[m].y == 1)) continue;
#pragma unroll
      for (auto& sum : sums[m]) {
        sum[0] *= rescale[m].x, sum[1] *= rescale[m].x;
        sum[2] *= rescale[m].y, sum[3] *= rescale[m].y;
      }
    }

    const uint4* values = &shared.keys(step)[lane % 16][warp * kWarpChunks + lane / 16];
#pragma unroll
    for (int chunk = 0; chunk < kWarpChunks; chunk += 2) {
      const uint4 value = ptx::load_transposed(values + chunk);
#pragma unroll
      for (int m = 0; m < kScoreWarps; ++m) {
        ptx::mma(sums[m][chunk], weights[m], value.x, value.y);
        ptx::mma(sums[m][chunk + 1], weights[m], value.z, value.w);
      }
    }
  }

  // The lane's j-th quad of its i-th row, which is the block's row 8 * i + lane / 4.
  __device__ float4 quad(int i, int j) const {
    const auto &left = sums[i / 2][2 * j], &right = sums[i / 2][2 * j + 1];
    const int at = i % 2 * 2;
    return {left[at], left[at + 1], right[at], right[at + 1]};
  }
};

__device__ inline void sum_values(const Problem& problem, const Partials& partials, int span,
                                  Segment segment, Rows rows, Shared& shared, unsigned warp,
                                  unsigned lane) {
  WeightedSums result;
  ptx::block_barrier();
  ptx::block_barrier();
#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    ptx::block_barrier();
    result.add_tile(shared, step, warp, lane);
  }

  constexpr int kLaneRows = kBlockRows / 8, kLaneQuads = kWarpChunks / 2;
  Softmax softmaxes[kLaneRows];
#pragma unroll
  for (int i = 0; i < kLaneRows; ++i) softmaxes[i] = shared.softmaxes[8 * i + lane / 4];
  ptx::block_barrier();  // the other warps go on to the next segment while this one is written

  // The lane's quads are every fourth, so 16 columns apart.
  const unsigned first_quad = warp * (kQuads / kValueWarps) + lane % 4;
  const int first_row = rows.first + lane / 4;
  if (segment.is_whole()) {
    bf16* out = problem.output(segment.request, first_row) + first_column(first_quad);
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      const float factor = softmaxes[i].inverse_total();
#pragma unroll
      for (int j = 0; j < kLaneQuads; ++j) {
        write_quad(out + 8 * i * kValueDim + 16 * j, result.quad(i, j), factor);
      }
    }
  } else {
    const int64_t at = partials.index(span, segment.first_tile == 0, first_row);
    float4* sums = partials.sums + at * kQuads + first_quad;
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      if (first_quad == 0) partials.softmaxes[at + 8 * i] = softmaxes[i];
#pragma unroll
      for (int j = 0; j < kLaneQuads; ++j) sums[8 * i * kQuads + 4 * j] = result.quad(i, j);
    }
  }
}

}  // namespace verify_attn
