// A value warp keeps 128 output columns of all 48 rows in registers, and adds each tile to them.
#pragma once

#include "verify_attn/wide/pipeline.cuh"

namespace verify_attn::wide {

// The warp's columns come in strips of 16, each two mma wide. Of every strip, a lane holds one quad
// in each of its rows: lane / 4, and every eighth from there.
constexpr int kLaneRows = kScoreWarps * kMmaRows / 8;

template <typename Key>
struct Quads {
  __host__ __device__ static constexpr unsigned column(unsigned quad, int i) {
    return quad / 4 * kStripColumns + Format<Key>::value_column(quad % 4 * 2 + i % 2, i / 2);
  }

  // In either format, the four columns are two pairs of neighbours.
  __device__ static void write(bf16* row, unsigned quad, float4 sums, float factor) {
    constexpr int kNeighbour = column(0, 1) == 1 ? 1 : 2, kOther = 3 - kNeighbour;
    const float values[] = {sums.x * factor, sums.y * factor, sums.z * factor, sums.w * factor};
    uint32_t* pairs = reinterpret_cast<uint32_t*>(row + column(quad, 0));
    pairs[0] = ptx::pack<bf16>(values[0], values[kNeighbour]);
    pairs[column(0, kOther) / 2] = ptx::pack<bf16>(values[kOther], values[3]);
  }
};

template <typename Key>
struct Values {
  using Keys = Format<Key>;

  uint4 strips[kValueStrips];

  __device__ Values(const Tile<Key>& keys, unsigned warp, unsigned lane) {
#pragma unroll
    for (int j = 0; j < kValueStrips; ++j) {
      strips[j] = Keys::template values<Operand::kB>(
          Keys::template load_values<Operand::kB>(keys, warp, j, lane));
    }
  }
};

struct WeightedSums {
  float4 sums[kScoreWarps][2 * kValueStrips] = {};

  template <typename Key>
  __device__ void add(const Values<Key>& values, const Handoff& from, bool is_first,
                      unsigned lane) {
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
        for (float4& sum : sums[m])
          sum = {sum.x * factor.x, sum.y * factor.x, sum.z * factor.y, sum.w * factor.y};
      }
#pragma unroll
      for (int j = 0; j < kValueStrips; ++j) {
        const uint4 strip = values.strips[j];
        ptx::mma<typename Format<Key>::Number>(sums[m][2 * j], weights[m], {strip.x, strip.y});
        ptx::mma<typename Format<Key>::Number>(sums[m][2 * j + 1], weights[m], {strip.z, strip.w});
      }
    }
  }

  // Of strip j, in the lane's i-th row.
  __device__ float4 quad(int i, int j) const {
    const auto &left = sums[i / 2][2 * j], &right = sums[i / 2][2 * j + 1];
    if (i % 2) return {left.z, left.w, right.z, right.w};
    return {left.x, left.y, right.x, right.y};
  }
};

// A request that lies in one span goes straight to the output; any other is left for the merge.
template <typename Key>
__device__ void write_sums(const WeightedSums& result, const Softmax* softmaxes,
                           const Problem<Key>& problem, const Partials& partials, int span,
                           Segment segment, Rows rows, unsigned warp, unsigned lane) {
  const unsigned first_quad = 4 * warp * kValueStrips + lane % 4;
  const int first_row = rows.first + lane / 4;
  softmaxes += lane / 4;
  if (segment.is_whole()) {
    bf16* out = problem.output(segment.request, first_row) + Quads<Key>::column(first_quad, 0);
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      const float factor = softmaxes[8 * i].factor(problem.key_scale);
#pragma unroll
      for (int j = 0; j < kValueStrips; ++j) {
        Quads<Key>::write(out + 8 * i * kValueDim, 4 * j, result.quad(i, j), factor);
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < kLaneRows && first_row + 8 * i < rows.end; ++i) {
      const int64_t at = partials.index(segment.first_span, span, first_row + 8 * i);
      if (first_quad == 0) partials.softmaxes[at] = softmaxes[8 * i];
      float4* sums = partials.sums + at * kQuads + first_quad;
#pragma unroll
      for (int j = 0; j < kValueStrips; ++j) sums[4 * j] = result.quad(i, j);
    }
  }
}

template <typename Key>
__device__ void sum_values(const Problem<Key>& problem, const Partials& partials, int span,
                           Segment segment, Rows rows, Shared<Key>& shared, unsigned warp,
                           unsigned lane) {
  WeightedSums result;
  ptx::block_barrier();  // the first tile has arrived
  ptx::block_barrier();  // and has been scored
#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    const Values<Key> values(shared.keys(step), warp, lane);
    ptx::block_barrier();  // its weights are ready, and its stage is free
    result.add(values, shared.handoff(step), step == 0, lane);
  }
  // The other warps are already starting the next segment.
  write_sums(result, shared.results.softmaxes, problem, partials, span, segment, rows, warp, lane);
}

}  // namespace verify_attn::wide
