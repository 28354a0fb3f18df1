#include "saxpy.cuh"

// `gpubench tune saxpy` searches these, and `gpubench bench saxpy -D THREADS=512` tries one value.
#ifndef THREADS
#define THREADS 256
#endif
#ifndef VECTORS
#define VECTORS 1
#endif

constexpr int kNaiveThreads = 256, kThreads = THREADS, kVectors = VECTORS;
static_assert(kThreads <= 1024, "a block has at most 1,024 threads");

__global__ void naive(float a, const float* x, const float* y, float* out, int n) {
  const size_t i = size_t{blockIdx.x} * kNaiveThreads + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}

__global__ void wide(float a, const float* x, const float* y, float* out, int n) {
  for (int v = 0; v < kVectors; ++v) {
    const size_t first = 4 * ((size_t{blockIdx.x} * kVectors + v) * kThreads + threadIdx.x);
    if (first + 4 <= n) {
      const float4 p = *reinterpret_cast<const float4*>(x + first);
      const float4 q = *reinterpret_cast<const float4*>(y + first);
      *reinterpret_cast<float4*>(out + first) = {a * p.x + q.x, a * p.y + q.y, a * p.z + q.z,
                                                 a * p.w + q.w};
    } else {
      for (size_t i = first; i < n; ++i) out[i] = a * x[i] + y[i];
    }
  }
}

void saxpy_naive(float a, const float* x, const float* y, float* out, int n, cudaStream_t stream) {
  naive<<<n / kNaiveThreads + 1, kNaiveThreads, 0, stream>>>(a, x, y, out, n);
}

void saxpy_wide(float a, const float* x, const float* y, float* out, int n, cudaStream_t stream) {
  wide<<<n / (4 * kVectors * kThreads) + 1, kThreads, 0, stream>>>(a, x, y, out, n);
}
