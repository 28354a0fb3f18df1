#include "scale.h"

__global__ void scale_kernel(float* values, int count, float factor) {
  int at = blockIdx.x * kBlock + threadIdx.x;
  if (at < count) values[at] *= factor;
}

void scale(float* values, int count, float factor, cudaStream_t stream) {
  scale_kernel<<<blocks_for(count), kBlock, 0, stream>>>(values, count, factor);
}
