#include "common.h"

__global__ void kernel(const float* x, float* y) {
  int at = blockIdx.x * kBlock + threadIdx.x;
  y[at] = fmaxf(x[at], 0);
}

int main() {
  float *x = filled_with(3), *y = filled_with(0);
  return check_and_time([=] { kernel<<<kBlocks, kBlock>>>(x, y); }, y, 3);
}
