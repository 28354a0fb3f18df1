// A value warp keeps 128 output columns of all 48 rows in registers, and adds each tile to them.
#pragma once

#include "verify_attn/pipeline.cuh"

namespace verify_attn {

constexpr int kWarpChunks = kValueDim / 8 / kValueWarps;  // of 8 columns: one mma's width

struct Values {
  uint4 operands[kWarpChunks / 2];

  __device__ Values(const Tile& keys, unsigned warp, unsigned lane) {
#pragma unroll
    for (int j = 0; j < kWarpChunks / 2; ++j)
      operands[j] =
          ptx::load_transposed(keys.at(lane % 16, warp * (kWarpChunks / 2) + j, lane / 16));
  }
};

struct WeightedSums {
  float sums[kScoreWarps][kWarpChunks][4] = {};

  __device__ void add(const Values& values, const Handoff& from, bool is_first, unsigned lane) {
    uint4 weights[kScoreWarps];
    bool rescales[kScoreWarps];
#pragma unroll
    for (int m = 0; m < kScoreWarps; ++m) {
      rescales[m] = from.peak_moved[m] & !is_first;
      weights[m] = from.weights[m][lane];
    }
#pragma unroll
    for (int m = 0; m < kScoreWarps; ++m) {
      if (__builtin_expect(rescales[m], false)) {
        const float2 factor = from.rescale[m][lane];
#pragma unroll
        for (auto& sum : sums[m]) {
          sum[0] *= factor.x, sum[1] *= factor.x;
          sum[2] *= factor.y, sum[3] *= factor.y;
        }
      }
#pragma unroll
      for (int j = 0; j < kWarpChunks / 2; ++j) {
        ptx::mma(sums[m][2 * j], weights[m], values.operands[j].x, values.operands[j].y);
        ptx::mma(sums[m][2 * j + 1], weights[m], values.operands[j].z, values.operands[j].w);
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
    const Values values(shared.keys(step), warp, lane);
    ptx::block_barrier();
    result.add(values, shared.handoff(step), step == 0, lane);
  }

  // The other warps have gone on to the next segment.
  constexpr int kLaneRows = kBlockRows / 8, kLaneQuads = kWarpChunks / 2;
  const Softmax* softmaxes = shared.softmaxes + lane / 4;
  // The lane's quads are every fourth, so 16 columns apart.
  const unsigned first_quad = warp * (kQuads / kValueWarps) + lane % 4;
  const int first_row = rows.first + lane / 4;
  if (segment.is_whole()) {
    bf16* out = problem.output(segment.request, first_row) + first_column(first_quad);
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      const float factor = softmaxes[8 * i].inverse_total();
#pragma unroll
      for (int j = 0; j < kLaneQuads; ++j) {
        write_quad(out + 8 * i * kValueDim + 16 * j, result.quad(i, j), factor);
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      const int64_t at = partials.index(segment.first_span, span, first_row + 8 * i);
      if (first_quad == 0) partials.softmaxes[at] = softmaxes[8 * i];
      float4* sums = partials.sums + at * kQuads + first_quad;
#pragma unroll
      for (int j = 0; j < kLaneQuads; ++j) sums[4 * j] = result.quad(i, j);
    }
  }
}

}  // namespace verify_attn
