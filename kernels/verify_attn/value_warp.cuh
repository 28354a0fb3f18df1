// A value warp keeps 128 output columns of all 48 rows in registers, and adds each tile to them.
#pragma once

#include "verify_attn/pipeline.cuh"

namespace verify_attn {

// The warp's columns come in strips of 16, each two mma wide. Of every strip, a lane holds one quad
// in each of its rows: lane / 4, and every eighth from there.
constexpr int kStrips = kValueDim / 16 / kValueWarps;
constexpr int kLaneRows = kBlockRows / 8;

struct Values {
  uint4 strips[kStrips];

  __device__ Values(const Tile& keys, unsigned warp, unsigned lane) {
#pragma unroll
    for (int j = 0; j < kStrips; ++j) {
      strips[j] = ptx::load_transposed(keys.at(lane % 16, warp * kStrips + j, lane / 16));
    }
  }
};

struct WeightedSums {
  float sums[kScoreWarps][2 * kStrips][4] = {};

  __device__ void add(const Values& values, const Handoff& from, bool is_first, unsigned lane) {
    uint4 weights[kScoreWarps];
    bool rescales[kScoreWarps];
#pragma unroll
    for (int m = 0; m < kScoreWarps; ++m) {
      rescales[m] = from.peak_moved[m] & !is_first;  // the first tile finds only zeros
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
      for (int j = 0; j < kStrips; ++j) {
        ptx::mma(sums[m][2 * j], weights[m], values.strips[j].x, values.strips[j].y);
        ptx::mma(sums[m][2 * j + 1], weights[m], values.strips[j].z, values.strips[j].w);
      }
    }
  }

  // Of strip j, in the lane's i-th row.
  __device__ float4 quad(int i, int j) const {
    const auto &left = sums[i / 2][2 * j], &right = sums[i / 2][2 * j + 1];
    const int at = i % 2 * 2;
    return {left[at], left[at + 1], right[at], right[at + 1]};
  }
};

// A request that lies in one span goes straight to the output; any other is left for the merge.
__device__ inline void write_sums(const WeightedSums& result, const Softmax* softmaxes,
                                  const Problem& problem, const Partials& partials, int span,
                                  Segment segment, Rows rows, unsigned warp, unsigned lane) {
  const unsigned first_quad = 4 * warp * kStrips + lane % 4;
  const int first_row = rows.first + lane / 4;
  softmaxes += lane / 4;
  if (segment.is_whole()) {
    bf16* out = problem.output(segment.request, first_row) + first_column(first_quad);
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      const float factor = softmaxes[8 * i].inverse_total();
#pragma unroll
      for (int j = 0; j < kStrips; ++j) {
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
      for (int j = 0; j < kStrips; ++j) sums[4 * j] = result.quad(i, j);
    }
  }
}

__device__ inline void sum_values(const Problem& problem, const Partials& partials, int span,
                                  Segment segment, Rows rows, Shared& shared, unsigned warp,
                                  unsigned lane) {
  WeightedSums result;
  ptx::block_barrier();  // the first tile has arrived
  ptx::block_barrier();  // and has been scored
#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    const Values values(shared.keys(step), warp, lane);
    ptx::block_barrier();  // its weights are ready, and its stage is free
    result.add(values, shared.handoff(step), step == 0, lane);
  }
  // The other warps are already starting the next segment.
  write_sums(result, shared.softmaxes, problem, partials, span, segment, rows, warp, lane);
}

}  // namespace verify_attn
