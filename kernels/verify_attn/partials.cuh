// What a span leaves in the workspace for a request that it does not hold whole, and the kernel
// that merges those partial results.
#pragma once

#include <algorithm>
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

// A request's part in a span is stored at first_span + span. The next request to be cut begins no
// earlier than this one's last span, so the places never collide, however large the batch.
struct Partials {
  float4* sums;        // [rows, places, kQuads]
  Softmax* softmaxes;  // [rows, places]
  int places;

  static size_t bytes(int spans, int rows) {
    return size_t{2} * spans * rows * (kQuads * sizeof(float4) + sizeof(Softmax));
  }

  Partials(void* workspace, int spans, int rows)
      : sums(static_cast<float4*>(workspace)),
        softmaxes(reinterpret_cast<Softmax*>(sums + size_t{2} * spans * rows * kQuads)),
        places(2 * spans) {}

  __device__ int64_t index(int first_span, int span, int row) const {
    return int64_t{row} * places + first_span + span;
  }
};

// One quad of a row's result over some of its tokens.
struct Part {
  float4 sums = {};
  Softmax softmax;
};

// The parts that a thread combines at once, and the most teams in a block.
constexpr int kMergeWidth = 11;
constexpr int kMaxMergeThreads = 32 * kMergeWidth;

// Adds load(0) to load(count - 1) to `into`. All the loads are in flight before the first is used.
template <typename Load>
__device__ void combine(Part& into, int count, Load load) {
  Part parts[kMergeWidth];
  float peak = into.softmax.peak;
#pragma unroll
  for (int i = 0; i < kMergeWidth; ++i) {
    if (i < count) parts[i] = load(i);
  }
#pragma unroll
  for (const Part& part : parts) peak = fmaxf(peak, part.softmax.peak);

  Part all{{}, {peak, 0}};
  const auto add = [&](const Part& part) {
    const float factor = ptx::exp2(part.softmax.peak - peak);
    all.softmax.total += factor * part.softmax.total;
    all.sums.x += factor * part.sums.x, all.sums.y += factor * part.sums.y;
    all.sums.z += factor * part.sums.z, all.sums.w += factor * part.sums.w;
  };
  add(into);
#pragma unroll
  for (const Part& part : parts) add(part);
  into = all;
}

// Quads by teams. Latency is all that merging costs, so there are enough teams for one round of
// loads to cover a typical request.
inline dim3 merge_block(int spans, int batch) {
  const int teams = std::min(ceil_div(ceil_div(spans, batch), kMergeWidth), kMergeWidth);
  return dim3(teams == 1 ? kQuads : 32, teams);
}

// Grid (rows, kQuads / blockDim.x, max_cuts). A block's teams share out the request's spans.
static __global__ void __launch_bounds__(kMaxMergeThreads)
    merge_kernel(const __grid_constant__ Problem problem, Partials partials, int spans) {
  const int row = blockIdx.x, team = threadIdx.y, teams = blockDim.y;
  const unsigned quad = blockIdx.y * blockDim.x + threadIdx.x;
  const Cut cut = Schedule(problem, spans).cut(blockIdx.z);
  const auto [request, first, last] = cut;

  // Some block must wait even with nothing to merge, or the stream could overtake flash.
  if (cut.needs_merge() || row == 0) ptx::await_previous_kernel();
  if (!cut.needs_merge()) return;

  Part result;
  for (int span = first + team * kMergeWidth; span <= last; span += teams * kMergeWidth) {
    const int64_t at = partials.index(first, span, row);
    const float4* sums = partials.sums + at * kQuads + quad;
    const Softmax* softmaxes = partials.softmaxes + at;
    combine(result, last + 1 - span, [&](int i) { return Part{sums[i * kQuads], softmaxes[i]}; });
  }

  if (teams > 1) {
    extern __shared__ Part of_team[][32];
    of_team[team][threadIdx.x] = result;
    __syncthreads();
    if (team != 0) return;
    combine(result, teams - 1, [&](int i) { return of_team[i + 1][threadIdx.x]; });
  }
  write_quad(problem.output(request, row) + first_column(quad), result.sums,
             result.softmax.inverse_total());
}

}  // namespace verify_attn
