// What a span leaves in the workspace for a request that it does not hold whole, and the kernel
// that merges those partial results.
#pragma once

#include <algorithm>
#include <cfloat>

#include "common/ptx.cuh"
#include "verify_attn/schedule.cuh"

namespace verify_attn {

__device__ inline float4 operator+(float4 a, float4 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

// A row's softmax so far: total is the sum of 2^(score - peak).
struct alignas(8) Softmax {
  float peak = -FLT_MAX, total = 0;

  // What turns the row's weighted sums of stored values into its output.
  __device__ float factor(float key_scale) const {
    return total == 0 ? 0 : __fdividef(key_scale, total);
  }
};

// A row's 512 weighted sums are stored as 128 quads, each as one lane's mma fragments hold them.
// Each kind of block has a class, Quads, that knows their columns.
constexpr int kQuads = kValueDim / 4;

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
template <typename Quads>
__global__ void __launch_bounds__(kMaxMergeThreads)
    merge_kernel(const __grid_constant__ Requests problem, Partials partials, int spans,
                 float key_scale) {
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
  Quads::write(problem.output(request, row), quad, result.sums, result.softmax.factor(key_scale));
}

}  // namespace verify_attn
