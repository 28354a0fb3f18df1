#include "saxpy.cuh"

constexpr int kThreads = 256;

__global__ void naive(float a, const float* x, const float* y, float* out, int n) {
  const size_t i = size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}

__global__ void wide(float a, const float* x, const float* y, float* out, int n) {
  const size_t first = 4 * (size_t{blockIdx.x} * kThreads + threadIdx.x);
  if (first + 4 <= n) {
    const float4 p = *reinterpret_cast<const float4*>(x + first);
    const float4 q = *reinterpret_cast<const float4*>(y + first);
    *reinterpret_cast<float4*>(out + first) = {a * p.x + q.x, a * p.y + q.y, a * p.z + q.z,
                                               a * p.w + q.w};
  } else {
    for (size_t i = first; i < n; ++i) out[i] = a * x[i] + y[i];
  }
}

void saxpy_naive(float a, const float* x, const float* y, float* out, int n, cudaStream_t stream) {
  naive<<<n / kThreads + 1, kThreads, 0, stream>>>(a, x, y, out, n);
}

void saxpy_wide(float a, const float* x, const float* y, float* out, int n, cudaStream_t stream) {
  wide<<<n / (4 * kThreads) + 1, kThreads, 0, stream>>>(a, x, y, out, n);
}
