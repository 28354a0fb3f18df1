// The baseline: one block for each (node, head), with all of its scores in shared memory. Every
// block reads every key twice, and nothing uses the tensor cores.
#include <cfloat>

#include "verify_attn/problem.cuh"

namespace verify_attn {
namespace {

constexpr int kThreads = kValueDim / 2;  // a pair of output columns each
constexpr int kWarps = kThreads / 32;
constexpr size_t kMaxScoreBytes = kNaiveMaxTokens * sizeof(float);
static_assert(kMaxScoreBytes <= kMaxSharedBytes);

__device__ float2 pair_at(const bf16* row, int pair) {
  return __bfloat1622float2(reinterpret_cast<const __nv_bfloat162*>(row)[pair]);
}

__device__ float2 pair_at(const fp8* row, int pair) {
  return float2(reinterpret_cast<const __nv_fp8x2_e4m3*>(row)[pair]);
}

template <typename Key>
__global__ void __launch_bounds__(kThreads) naive_kernel(Problem<Key> problem) {
  extern __shared__ float scores[];
  const int request = blockIdx.x / problem.rows(), row = blockIdx.x % problem.rows();
  const int tokens = problem.tokens(request);
  const int lane = threadIdx.x % 32;

  const float scale = problem.scale * problem.key_scale;
  const bf16* query = problem.query(request, row);
  for (int token = threadIdx.x / 32; token < tokens; token += kWarps) {
    const Key* key = problem.key(request, token);
    float dot = 0;
    for (int pair = 0; pair < kKeyDim / 2; pair += 32) {
      const float2 q = pair_at(query, pair + lane), k = pair_at(key, pair + lane);
      dot += q.x * k.x + q.y * k.y;
    }
    for (int offset = 16; offset > 0; offset /= 2) dot += __shfl_xor_sync(~0u, dot, offset);
    if (lane == 0) scores[token] = problem.sees(request, row, token) ? scale * dot : -INFINITY;
  }
  __syncthreads();

  float top = -FLT_MAX;
  for (int token = 0; token < tokens; ++token) top = fmaxf(top, scores[token]);

  float total = 0;
  float2 weighted = {};
#pragma unroll 8
  for (int token = 0; token < tokens; ++token) {
    const float weight = __expf(scores[token] - top);
    const float2 value = pair_at(problem.key(request, token), threadIdx.x);
    total += weight;
    weighted.x += weight * value.x;
    weighted.y += weight * value.y;
  }
  const float inverse = total == 0 ? 0 : problem.key_scale / total;
  reinterpret_cast<__nv_bfloat162*>(problem.output(request, row))[threadIdx.x] =
      __floats2bfloat162_rn(weighted.x * inverse, weighted.y * inverse);
}

}  // namespace

template <typename Key>
cudaError_t naive(const Problem<Key>& problem, int longest_prefix, cudaStream_t stream) {
  const cudaError_t error = cudaFuncSetAttribute(
      naive_kernel<Key>, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxScoreBytes);
  if (error != cudaSuccess) return error;
  const size_t score_bytes = (problem.nodes + longest_prefix) * sizeof(float);
  naive_kernel<<<problem.batch * problem.rows(), kThreads, score_bytes, stream>>>(problem);
  return cudaGetLastError();
}

template cudaError_t naive(const Problem<bf16>&, int, cudaStream_t);
template cudaError_t naive(const Problem<fp8>&, int, cudaStream_t);

}  // namespace verify_attn
