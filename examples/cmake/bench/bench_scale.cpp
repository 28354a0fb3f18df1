#include "scale.h"

int main() {
  if (!has_gpu()) return 77;
  const int repeats = 100;
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  for (int count = 1 << 20; count <= 1 << 24; count <<= 4) {
    float *values, ms;
    if (cudaMalloc(reinterpret_cast<void**>(&values), count * sizeof(float))) return 1;
    scale(values, count, 1);
    cudaEventRecord(start);
    for (int i = 0; i < repeats; ++i) scale(values, count, 1);
    cudaEventRecord(stop);
    if (cudaEventSynchronize(stop) || cudaEventElapsedTime(&ms, start, stop)) return 1;
    std::printf("n=%d: %.5f ms\n", count, ms / repeats);
    cudaFree(values);
  }
}
