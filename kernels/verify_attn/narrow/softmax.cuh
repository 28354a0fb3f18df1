// The online softmax. Each score warp turns the scores of one or two bands into weights.
//
// Of a band, a lane holds two rows (2 * (lane % 4) and the next) against two tokens (lane / 4, and
// 8 further on). A row's eight lanes share its peak, and each keeps its own part of the total.
#pragma once

#include "verify_attn/narrow/pipeline.cuh"

namespace verify_attn::narrow {

template <typename Key, int kBands>
class OnlineSoftmax {
 public:
  // Spare rows get the last row's mask.
  __device__ OnlineSoftmax(const Requests& problem, Segment segment, Rows rows, float scale,
                           unsigned warp, unsigned lane)
      : scale_(scale), nodes_(problem.nodes), tokens_(segment.tokens), warp_(warp), lane_(lane) {
#pragma unroll
    for (auto& of_row : exponents_) of_row[0] = of_row[1] = -INFINITY;
    if (segment.first_token(0) >= nodes_) return;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      tree_masks_[i] = problem.tree_mask(segment.request, min(rows.first + row(i), rows.end - 1));
      ptx::prefetch_to_l2(tree_masks_[i] + lane / 4 * (nodes_ - 1) / 7);  // all along the row
    }
  }

  // Takes a tile's scores, of which each warp has left its slice's share.
  __device__ void fetch(const float4 (&shares)[kBands][kSlices][32]) {
#pragma unroll
    for (int i = 0; i < kRows; i += 2) {
      // For a band that does not exist, one address for all lanes costs the least.
      const float4* first = has_row(i) ? &shares[band(i)][0][lane_] : &shares[0][0][0];
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) shares_[i / 2][slice] = first[32 * slice];
    }
  }

  // Sets those scores against their rows' peaks. Most tiles need no mask and move no peak.
  __device__ void compare(int first_token, Handoff<kBands>& to) {
    float dots[kRows][2], highest[kRows];
#pragma unroll
    for (int i = 0; i < kRows; i += 2) {
      const float4* shares = shares_[i / 2];
      const float4 sum = (shares[0] + shares[1]) + (shares[2] + shares[3]);
      dots[i][0] = sum.x, dots[i + 1][0] = sum.y, dots[i][1] = sum.z, dots[i + 1][1] = sum.w;
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      exponents_[i][0] = fmaf(dots[i][0], scale_, -softmax_[i].peak);
      exponents_[i][1] = fmaf(dots[i][1], scale_, -softmax_[i].peak);
      highest[i] = fmaxf(exponents_[i][0], exponents_[i][1]);
    }
    const float top =
        fmaxf(fmaxf(highest[0], highest[1]), fmaxf(highest[kRows - 2], highest[kRows - 1]));
    const bool is_edge = is_edge_tile(first_token, nodes_, tokens_);
    moved_ =
        __any_sync(~0u, has_row(0) && (is_edge || top > kWeightExponent + Format<Key>::kPeakSlack));
    if (__builtin_expect(moved_, false)) {
      float scores[kRows][2];
#pragma unroll
      for (int i = 0; i < 2 * kRows; ++i)
        scores[i / 2][i % 2] = __fmul_rn(dots[i / 2][i % 2], scale_);
      if (is_edge) mask(scores, first_token);
      move_peaks(scores, to);
    }
  }

  // Hands their weights over. It has no branch, so that it can fill the gaps between mma.
  __device__ void weigh(Handoff<kBands>& to) {
    if (lane_ == 0) to.peak_moved[warp_] = moved_;
#pragma unroll
    for (int i = 0; i < kRows; i += 2) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint32_t pair =
            ptx::pack<Number>(ptx::exp2(exponents_[i][half]), ptx::exp2(exponents_[i + 1][half]));
        if (has_row(i)) to.weights[band(i)][32 * half + lane_] = pair;
        // Summing the weights as they were rounded cancels most of a dominant weight's error.
        const float2 rounded = ptx::unpack<Number>(pair);
        softmax_[i].total += rounded.x, softmax_[i + 1].total += rounded.y;
      }
    }
  }

  __device__ void finish(Softmax* of_rows) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int other = 4; other < 32; other *= 2)
        softmax_[i].total += __shfl_xor_sync(~0u, softmax_[i].total, other);
      if (lane_ < 4 && has_row(i)) of_rows[row(i)] = softmax_[i];
    }
  }

 private:
  using Number = typename Format<Key>::Number;
  static constexpr float kWeightExponent = Format<Key>::kWeightExponent;

  // A lane's rows. It works on all, so as not to branch, and stores only those that exist.
  static constexpr int kRows = 2 * ceil_div(kBands, kSlices);
  __device__ unsigned band(int i) const { return warp_ + i / 2 * kSlices; }
  __device__ int row(int i) const { return band(i) * kBandRows + lane_ % 4 * 2 + i % 2; }
  __device__ bool has_row(int i) const { return i / 2 < kBands / kSlices || band(i) < kBands; }

  // Drops the tree's masked tokens, and those past the end.
  __device__ void mask(float (&scores)[kRows][2], int first_token) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int token = first_token + 8 * half + lane_ / 4;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (!is_seen(token, tree_masks_[i], nodes_, tokens_)) scores[i][half] = -INFINITY;
      }
    }
  }

  __device__ void move_peaks(const float (&scores)[kRows][2], Handoff<kBands>& to) {
    float rescale[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      float peak = fmaxf(fmaxf(scores[i][0], scores[i][1]) - kWeightExponent, softmax_[i].peak);
#pragma unroll
      for (int other = 4; other < 32; other *= 2)
        peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, other));
      rescale[i] = ptx::exp2(softmax_[i].peak - peak);
      softmax_[i] = {peak, softmax_[i].total * rescale[i]};
      exponents_[i][0] = scores[i][0] - peak, exponents_[i][1] = scores[i][1] - peak;
    }
#pragma unroll
    for (int i = 0; i < kRows; i += 2) {
      if (lane_ < 4 && has_row(i)) to.rescale[band(i)][lane_] = {rescale[i], rescale[i + 1]};
    }
  }

  Softmax softmax_[kRows];
  float4 shares_[kRows / 2][kSlices];
  float exponents_[kRows][2];
  bool moved_ = false;
  const uint8_t* tree_masks_[kRows] = {};
  float scale_;
  int nodes_, tokens_;
  unsigned warp_, lane_;
};

}  // namespace verify_attn::narrow
