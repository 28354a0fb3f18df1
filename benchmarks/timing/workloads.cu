#include "workloads.cuh"

__global__ void copy_kernel(const uint4* from, uint4* to) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  to[i] = from[i];
}

__global__ void compute_kernel(uint32_t* out, int steps) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = scramble(i, steps);
}

void copy(const void* from, void* to, int kib, int passes, cudaStream_t stream) {
  copy_kernel<<<dim3(kib / 4, passes), 256, 0, stream>>>(static_cast<const uint4*>(from),
                                                         static_cast<uint4*>(to));
}

void compute(uint32_t* out, int blocks, int steps, int shared_bytes, cudaStream_t stream) {
  cudaFuncSetAttribute(compute_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  compute_kernel<<<blocks, 256, shared_bytes, stream>>>(out, steps);
}
