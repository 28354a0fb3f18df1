// A value warp keeps a slice of the output's columns in registers, and adds each tile to them.
// The value warps also copy the tiles, since they have time to spare.
//
// Of each band and strip, a lane holds two rows (2 * (lane % 4) and the next) in two columns.
#pragma once

#include "verify_attn/narrow/key_stream.cuh"
#include "verify_attn/narrow/pipeline.cuh"

namespace verify_attn::narrow {

// A quad is two columns of one strip, and the same two of the next.
template <typename Key>
struct Quads {
  __host__ __device__ static constexpr unsigned column(unsigned quad, int i) {
    return (quad / 8 * 2 + i / 2) * kStripColumns + Format<Key>::value_column(quad % 8, i % 2);
  }

  __device__ static void write(bf16* row, unsigned quad, float4 sums, float factor) {
    const float values[] = {sums.x, sums.y, sums.z, sums.w};
    bf16* first = row + column(quad, 0);
#pragma unroll
    for (int i = 0; i < 4; ++i) first[column(0, i)] = bf16(values[i] * factor);
  }
};

template <int kBands>
struct WeightedSums {
  static constexpr int kLaneRows = 2 * kBands, kLaneQuads = kValueStrips / 2;

  float4 sums[kBands][kValueStrips] = {};

  __device__ void rescale(const Handoff<kBands>& from, unsigned lane) {
    const uint32_t moved = *reinterpret_cast<const uint32_t*>(from.peak_moved);
    if (__builtin_expect(moved == 0, true)) return;
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      if ((moved >> band % kSlices * 8 & 1) == 0) continue;
      const float2 factor = from.rescale[band][lane % 4];
#pragma unroll
      for (float4& sum : sums[band])
        sum = {sum.x * factor.x, sum.y * factor.y, sum.z * factor.x, sum.w * factor.y};
    }
  }

  // The lane's j-th quad in its i-th row.
  __device__ float4 quad(int i, int j) const {
    const float4 &left = sums[i / 2][2 * j], &right = sums[i / 2][2 * j + 1];
    if (i % 2) return {left.y, left.w, right.y, right.w};
    return {left.x, left.z, right.x, right.z};
  }
};

// A request that lies in one span goes straight to the output; any other is left for the merge.
template <typename Key, int kBands>
__device__ void write_sums(const WeightedSums<kBands>& result, const Softmax* softmaxes,
                           const Problem<Key>& problem, const Partials& partials, int span,
                           Segment segment, Rows rows, unsigned warp, unsigned lane) {
  const unsigned first_quad = warp * (kQuads / kSlices) + lane / 4;
  const int first_row = rows.first + lane % 4 * 2;
  const auto below_first = [](int i) { return i / 2 * kBandRows + i % 2; };
  softmaxes += lane % 4 * 2;
  if (segment.is_whole()) {
    bf16* out = problem.output(segment.request, first_row) + Quads<Key>::column(first_quad, 0);
#pragma unroll
    for (int i = 0; i < result.kLaneRows && first_row + below_first(i) < rows.end; ++i) {
      const float factor = softmaxes[below_first(i)].factor(problem.key_scale);
#pragma unroll
      for (int j = 0; j < result.kLaneQuads; ++j)
        Quads<Key>::write(out + below_first(i) * kValueDim, 8 * j, result.quad(i, j), factor);
    }
  } else {
#pragma unroll
    for (int i = 0; i < result.kLaneRows && first_row + below_first(i) < rows.end; ++i) {
      const int64_t at = partials.index(segment.first_span, span, first_row + below_first(i));
      if (first_quad == 0) partials.softmaxes[at] = softmaxes[below_first(i)];
      float4* sums = partials.sums + at * kQuads + first_quad;
#pragma unroll
      for (int j = 0; j < result.kLaneQuads; ++j) sums[8 * j] = result.quad(i, j);
    }
  }
}

template <typename Key, int kBands>
__device__ void sum_values(const Problem<Key>& problem, const Partials& partials, int span,
                           Segment segment, Rows rows, Shared<Key, kBands>& shared, unsigned warp,
                           unsigned lane) {
  using Keys = Format<Key>;
  constexpr int kStages = Shared<Key, kBands>::kStages;
  constexpr int kEarlyTiles = Shared<Key, kBands>::kEarlyTiles;

  // It closes a group of copies even past the segment's end, so that groups count tiles.
  KeyStream<Key> stream(problem, segment, warp, lane);
  const auto copy = [&](int step, Tile<Key>& to) {
    to.copy(row_to_copy(warp, lane), stream.next(step), lane, step < segment.tiles);
    ptx::commit_copies();
  };
#pragma unroll 1
  for (int step = 0; step < kEarlyTiles; ++step) copy(step, shared.loop.stages[step]);
  ptx::block_barrier();  // q has arrived
  if constexpr (kEarlyTiles < kStages) {
    ptx::block_barrier();  // and has left the stages
#pragma unroll 1
    for (int step = kEarlyTiles; step < kStages; ++step) copy(step, shared.loop.stages[step]);
  }
  ptx::await_copies<kStages - 1>();
  ptx::block_barrier();  // the first tile has arrived
  ptx::await_copies<kStages - 2>();
  ptx::block_barrier();  // it has been multiplied, and the second has arrived

  WeightedSums<kBands> result;
#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    typename Keys::Strip strips[kValueStrips];
#pragma unroll
    for (int strip = 0; strip < kValueStrips; ++strip)
      strips[strip] = Keys::template load_values<Operand::kA>(shared.keys(step), warp, strip, lane);
    value_barrier();  // its stage is free
    uint4 values[kValueStrips];
#pragma unroll
    for (int strip = 0; strip < kValueStrips; ++strip)
      values[strip] = Keys::template values<Operand::kA>(strips[strip]);
    copy(step + kStages, shared.keys(step));
    ptx::await_copies<kStages - 2>();
    ptx::block_barrier();  // its weights are ready, and the tile after next has arrived

    const Handoff<kBands>& handoff = shared.handoff(step);
    constexpr int kAhead = kBands < 6 ? kBands : 1;  // as many as the registers hold
    uint2 weights[kBands];
    const auto load_weights = [&](int band) {
      ptx::load_transposed(weights[band],
                           ptx::shared_address(handoff.weights[band]) + lane % 16 * 16);
    };
#pragma unroll
    for (int band = 0; band < kAhead; ++band) load_weights(band);
    if (step > 0) result.rescale(handoff, lane);  // the first tile finds only zeros
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      if (band + kAhead < kBands) load_weights(band + kAhead);
#pragma unroll
      for (int strip = 0; strip < kValueStrips; ++strip)
        ptx::mma<typename Keys::Number>(result.sums[band][strip], values[strip], weights[band]);
    }
  }
  // The score warps are already starting the next segment.
  write_sums(result, shared.results.softmaxes, problem, partials, span, segment, rows, warp, lane);
}

}  // namespace verify_attn::narrow
