// A score warp keeps 16 rows of q in registers, and turns each tile of keys into softmax weights.
//
// A lane holds two rows (lane / 4, and 8 further on) and, of each tile, four tokens: see
// token_of().
#pragma once

#include "verify_attn/wide/pipeline.cuh"

namespace verify_attn::wide {

using Scores = float[2][4];  // [row][token]

__device__ inline int token_of(unsigned lane, int i) { return i / 2 * 8 + lane % 4 * 2 + i % 2; }

template <typename Key>
struct Queries {
  using Keys = Format<Key>;

  uint4 operands[kSlices * kKeyStrips];

  __device__ Queries(const Tile<bf16>& tile, float factor, unsigned lane) {
#pragma unroll
    for (int k = 0; k < kSlices * kKeyStrips; ++k)
      operands[k] = Keys::query_as_a(tile, k / kKeyStrips, k % kKeyStrips, lane, factor);
  }

  __device__ void multiply(const Tile<Key>& keys, float scale, unsigned lane,
                           Scores& scores) const {
    float4 dots[2][2] = {};  // two sums for each half of the tile, to hide mma's latency
#pragma unroll
    for (int k = 0; k < kSlices * kKeyStrips; ++k) {
      const uint4 key = Keys::template keys<Operand::kB>(
          Keys::template load_keys<Operand::kB>(keys, k / kKeyStrips, k % kKeyStrips, lane));
      ptx::mma<typename Keys::Number>(dots[0][k % 2], operands[k], {key.x, key.y});
      ptx::mma<typename Keys::Number>(dots[1][k % 2], operands[k], {key.z, key.w});
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float4 sum = dots[half][0] + dots[half][1];
      scores[0][2 * half] = scale * sum.x, scores[0][2 * half + 1] = scale * sum.y;
      scores[1][2 * half] = scale * sum.z, scores[1][2 * half + 1] = scale * sum.w;
    }
  }
};

// Which of a lane's scores must be dropped: the tree's masked tokens, and those past the end.
struct Mask {
  const uint8_t* tree_rows[2];
  int nodes, tokens;

  __device__ void apply(Scores& scores, int first_token, unsigned lane) const {
    if (first_token >= nodes && first_token + kTileTokens <= tokens) return;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int token = first_token + token_of(lane, i % 4);
      const uint8_t seen = token < nodes ? tree_rows[i / 4][token] : token < tokens;
      if (!seen) scores[i / 4][i % 4] = -INFINITY;
    }
  }
};

// The online softmax. A row's four lanes share its peak, and each keeps its own part of the total.
template <typename Key>
__device__ void weigh(const Scores& scores, Softmax (&softmax)[2], Handoff& to, unsigned warp,
                      unsigned lane) {
  using Keys = Format<Key>;
  float top[2];
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    top[row] = fmaxf(fmaxf(scores[row][0], scores[row][1]), fmaxf(scores[row][2], scores[row][3]));
    if (Keys::kWeightExponent != 0) top[row] -= Keys::kWeightExponent;
  }
  const bool moves =
      __any_sync(~0u, fmaxf(top[0] - softmax[0].peak, top[1] - softmax[1].peak) > Keys::kPeakSlack);
  if (lane == 0) to.peak_moved[warp] = moves;
  if (moves) {
    float rescale[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float peak = fmaxf(top[row], softmax[row].peak);
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
      rescale[row] = ptx::exp2(softmax[row].peak - peak);
      softmax[row] = {peak, softmax[row].total * rescale[row]};
    }
    to.rescale[warp][lane] = {rescale[0], rescale[1]};
  }

  uint32_t pairs[2][2];
#pragma unroll
  for (int row = 0; row < 2; ++row) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      pairs[row][half] = ptx::pack<typename Keys::Number>(
          ptx::exp2(scores[row][2 * half] - softmax[row].peak),
          ptx::exp2(scores[row][2 * half + 1] - softmax[row].peak));
      // Summing the weights as they were rounded cancels most of a dominant weight's error.
      const float2 rounded = ptx::unpack<typename Keys::Number>(pairs[row][half]);
      softmax[row].total += rounded.x + rounded.y;
    }
  }
  to.weights[warp][lane] = {pairs[0][0], pairs[1][0], pairs[0][1], pairs[1][1]};
}

template <typename Key>
__device__ void score_keys(const Problem<Key>& problem, Segment segment, Rows rows,
                           Shared<Key>& shared, unsigned warp, unsigned lane) {
  // Spare rows get a query of zeros and the last row's mask, and are never written out.
  const int first_row = rows.first + warp * kMmaRows;
  const auto row_of = [&](int i) { return min(first_row + i, rows.end - 1); };

  Tile<bf16>& borrowed = shared.start.queries[warp];
#pragma unroll
  for (int i = 0; i < kCopiesPerTile; ++i) {
    const unsigned row = row_to_copy(i, lane);
    const bool exists = first_row + int(row) < rows.end;
    borrowed.copy(row, problem.query(segment.request, row_of(row)), lane, exists);
    if (!exists) borrowed.clear(row, lane);
  }
  ptx::commit_copies();
  const Mask mask{{problem.tree_mask(segment.request, row_of(lane / 4)),
                   problem.tree_mask(segment.request, row_of(lane / 4 + 8))},
                  problem.nodes,
                  segment.tokens};
  if (segment.first_token(0) < problem.nodes) {
    const int part = lane % 4 * (problem.nodes - 1) / 3;  // a row's four lanes cover its length
    for (const uint8_t* row : mask.tree_rows) ptx::prefetch_to_l2(row + part);
  }
  ptx::await_copies<0>();
  __syncwarp();
  const Scales<Key> scales(problem);
  const Queries<Key> queries(borrowed, scales.of_query, lane);

  Softmax softmax[2];
  ptx::block_barrier();  // the borrowed stage is free, and the first tile has arrived
#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    Scores scores;
    queries.multiply(shared.keys(step), scales.of_score, lane, scores);
    ptx::block_barrier();  // the next tile has arrived, and the value warps take the tensor cores
    mask.apply(scores, segment.first_token(step), lane);
    weigh<Key>(scores, softmax, shared.handoff(step), warp, lane);
  }

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    softmax[row].total += __shfl_xor_sync(~0u, softmax[row].total, 1);
    softmax[row].total += __shfl_xor_sync(~0u, softmax[row].total, 2);
    if (lane % 4 == 0)
      shared.results.softmaxes[warp * kMmaRows + 8 * row + lane / 4] = softmax[row];
  }
  ptx::block_barrier();
}

}  // namespace verify_attn::wide
