// The online softmax of a score warp's 16 rows.
//
// A lane holds two rows (lane / 4, and 8 further on) against four tokens of each tile. A row's four
// lanes share its peak, and each keeps its own part of the total.
#pragma once

#include "verify_attn/wide/pipeline.cuh"

namespace verify_attn::wide {

struct Dots {
  float of[2][4];  // [row][token]
};

template <typename Key>
class OnlineSoftmax {
 public:
  // Spare rows get the last row's mask.
  __device__ OnlineSoftmax(const Requests& problem, Segment segment, Rows rows, float scale,
                           unsigned warp, unsigned lane)
      : scale_(scale), nodes_(problem.nodes), tokens_(segment.tokens), warp_(warp), lane_(lane) {
#pragma unroll
    for (int i = 0; i < 8; ++i) exponents_[i / 4][i % 4] = -INFINITY;
    if (segment.first_token(0) >= nodes_) return;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      tree_masks_[i] = problem.tree_mask(segment.request, min(rows.first + row(i), rows.end - 1));
      ptx::prefetch_to_l2(tree_masks_[i] + lane % 4 * (nodes_ - 1) / 3);  // all along the row
    }
  }

  // Sets a tile's scores against their rows' peaks. Most tiles need no mask and move no peak.
  __device__ void compare(const Dots& dots, int first_token, Handoff& to) {
#pragma unroll
    for (int i = 0; i < 8; ++i)
      exponents_[i / 4][i % 4] = fmaf(dots.of[i / 4][i % 4], scale_, -softmax_[i / 4].peak);
    const float top = fmaxf(highest(exponents_[0]), highest(exponents_[1]));
    const bool is_edge = is_edge_tile(first_token, nodes_, tokens_);
    moved_ = __any_sync(~0u, is_edge || top > kWeightExponent + Format<Key>::kPeakSlack);
    if (__builtin_expect(moved_, false)) {
      float scores[2][4];
#pragma unroll
      for (int i = 0; i < 8; ++i) scores[i / 4][i % 4] = __fmul_rn(dots.of[i / 4][i % 4], scale_);
      if (is_edge) mask(scores, first_token);
      to.rescale[warp_][lane_] = {move_peak(0, scores[0]), move_peak(1, scores[1])};
    }
  }

  // Hands their weights over. It has no branch, so that it can fill the gaps between mma.
  __device__ void weigh(Handoff& to) {
    uint32_t pairs[2][2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        pairs[i][half] = ptx::pack<Number>(ptx::exp2(exponents_[i][2 * half]),
                                           ptx::exp2(exponents_[i][2 * half + 1]));
        // Summing the weights as they were rounded cancels most of a dominant weight's error.
        const float2 rounded = ptx::unpack<Number>(pairs[i][half]);
        softmax_[i].total += rounded.x + rounded.y;
      }
    }
    to.weights[warp_][lane_] = {pairs[0][0], pairs[1][0], pairs[0][1], pairs[1][1]};
    if (lane_ == 0) to.peak_moved[warp_] = moved_;
  }

  __device__ void finish(Softmax* of_rows) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      softmax_[i].total += __shfl_xor_sync(~0u, softmax_[i].total, 1);
      softmax_[i].total += __shfl_xor_sync(~0u, softmax_[i].total, 2);
      if (lane_ % 4 == 0) of_rows[row(i)] = softmax_[i];
    }
  }

 private:
  using Number = typename Format<Key>::Number;
  static constexpr float kWeightExponent = Format<Key>::kWeightExponent;

  __device__ int row(int i) const { return warp_ * kMmaRows + 8 * i + lane_ / 4; }

  __device__ static float highest(const float (&of)[4]) {
    return fmaxf(fmaxf(of[0], of[1]), fmaxf(of[2], of[3]));
  }

  // Drops the tree's masked tokens, and those past the end.
  __device__ void mask(float (&scores)[2][4], int first_token) const {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int token = first_token + j / 2 * 8 + lane_ % 4 * 2 + j % 2;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (!is_seen(token, tree_masks_[i], nodes_, tokens_)) scores[i][j] = -INFINITY;
      }
    }
  }

  // Returns the factor for the row's earlier sums.
  __device__ float move_peak(int i, const float (&scores)[4]) {
    float peak = fmaxf(highest(scores) - kWeightExponent, softmax_[i].peak);
    peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
    peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
    const float rescale = ptx::exp2(softmax_[i].peak - peak);
    softmax_[i] = {peak, softmax_[i].total * rescale};
#pragma unroll
    for (int j = 0; j < 4; ++j) exponents_[i][j] = scores[j] - peak;
    return rescale;
  }

  Softmax softmax_[2];
  float exponents_[2][4];
  bool moved_ = false;
  const uint8_t* tree_masks_[2] = {};
  float scale_;
  int nodes_, tokens_;
  unsigned warp_, lane_;
};

}  // namespace verify_attn::wide
