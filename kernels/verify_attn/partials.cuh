// What a span leaves in the workspace for a request that it does not hold whole, and the kernel
// that merges those partial results.
#pragma once

#include <cfloat>

#include "common/ptx.cuh"
#include "verify_attn/schedule.cuh"

namespace verify_attn {

// A row's softmax so far: total is the sum of 2^(score - peak).
struct alignas(8) Softmax {
  float peak = -FLT_MAX, total = 0;

  __device__ float inverse_total() const { return total == 0 ? 0 : __fdividef(1, total); }
};

// A row's 512 weighted sums are stored as 128 quads, each as one lane's mma fragments hold them:
// columns c, c + 1, c + 8 and c + 9.
constexpr int kQuads = kValueDim / 4;

__device__ inline unsigned first_column(unsigned quad) { return quad / 4 * 16 + quad % 4 * 2; }

__device__ inline void write_quad(bf16* first, float4 sums, float factor) {
  uint32_t* pairs = reinterpret_cast<uint32_t*>(first);
  pairs[0] = ptx::pack_bf16(sums.x * factor, sums.y * factor);
  pairs[4] = ptx::pack_bf16(sums.z * factor, sums.w * factor);
}

// A span cuts at most two requests: one that began before it, and one that goes on after it.
struct Partials {
  float4* sums;        // [spans, 2, rows, kQuads]
  Softmax* softmaxes;  // [spans, 2, rows]
  int rows;

  static size_t bytes(int spans, int rows) {
    return size_t{2} * spans * rows * (kQuads * sizeof(float4) + sizeof(Softmax));
  }

  Partials(void* workspace, int spans, int rows)
      : sums(static_cast<float4*>(workspace)),
        softmaxes(reinterpret_cast<Softmax*>(sums + size_t{2} * spans * rows * kQuads)),
        rows(rows) {}

  __device__ int64_t index(int span, bool begins_here, int row) const {
    return int64_t{2 * span + begins_here} * rows + row;
  }
};

// One quad of a row's result over some of its tokens.
struct QuadResult {
  float4 sums = {};
  Softmax softmax;

  __device__ void absorb(const QuadResult& other) {
    const float peak = fmaxf(softmax.peak, other.softmax.peak);
    const float a = ptx::exp2(softmax.peak - peak), b = ptx::exp2(other.softmax.peak - peak);
    softmax = {peak, a * softmax.total + b * other.softmax.total};
    sums = {a * sums.x + b * other.sums.x, a * sums.y + b * other.sums.y,
            a * sums.z + b * other.sums.z, a * sums.w + b * other.sums.w};
  }
};

constexpr int kMergeQuads = 64;  // of one row, in one block
constexpr int kMergeLoads = 8;   // partial results that a thread loads at once
constexpr int kMaxMergeTeams = 12;

// Enough teams that one round of loads covers a typical request: latency is all that merging costs.
inline int merge_teams(int spans, int batch) {
  const int teams = ceil_div(ceil_div(spans, batch), kMergeLoads);
  return teams < kMaxMergeTeams ? teams : kMaxMergeTeams;
}

// Grid (batch * rows, kQuads / kMergeQuads), block (kMergeQuads, teams). Teams take turns at spans.
static __global__ void __launch_bounds__(kMergeQuads* kMaxMergeTeams)
    merge_kernel(const __grid_constant__ Problem problem, Partials partials, int spans) {
  const int request = blockIdx.x / problem.rows(), row = blockIdx.x % problem.rows();
  const int quad = blockIdx.y * kMergeQuads + threadIdx.x;
  const int team = threadIdx.y, teams = blockDim.y;
  const Schedule schedule(problem, spans);
  const int first = schedule.first_span(request), last = schedule.last_span(request);

  // Even a block with nothing to merge waits, or the stream could move on before the output is
  // whole.
  ptx::await_previous_kernel();
  if (first == last) return;

  QuadResult result;
  for (int round = first + team; round <= last; round += teams * kMergeLoads) {
    QuadResult loaded[kMergeLoads];
#pragma unroll
    for (int i = 0; i < kMergeLoads; ++i) {
      const int span = min(round + i * teams, last);
      const int64_t at = partials.index(span, span == first, row);
      loaded[i] = {partials.sums[at * kQuads + quad], partials.softmaxes[at]};
    }
#pragma unroll
    for (int i = 0; i < kMergeLoads; ++i) {
      if (round + i * teams <= last) result.absorb(loaded[i]);
    }
  }

  extern __shared__ QuadResult team_results[][kMergeQuads];
  team_results[team][threadIdx.x] = result;
  __syncthreads();
  if (team != 0) return;
  for (int other = 1; other < teams; ++other) result.absorb(team_results[other][threadIdx.x]);
  write_quad(problem.output(request, row) + first_column(quad), result.sums,
             result.softmax.inverse_total());
}

}  // namespace verify_attn
