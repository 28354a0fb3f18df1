#include "square.h"

constexpr int kBlock = 256;

__global__ void square_kernel(float* values, int64_t count) {
  int64_t at = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (at < count) values[at] = square(values[at]);
}

void square_on_gpu(float* values, int64_t count, cudaStream_t stream) {
  if (count) square_kernel<<<(count + kBlock - 1) / kBlock, kBlock, 0, stream>>>(values, count);
}
