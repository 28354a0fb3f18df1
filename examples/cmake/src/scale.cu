#include "scale.h"

__global__ void scale_kernel(float* values, int count, float factor) {
  int at = blockIdx.x * kBlock + threadIdx.x;
  if (at < count) values[at] *= factor;
}

void scale(float* values, int count, float factor) {
  scale_kernel<<<blocks_for(count), kBlock>>>(values, count, factor);
}
