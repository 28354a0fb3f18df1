#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kCount = 1 << 22, kBlock = 256, kBlocks = kCount / kBlock;
constexpr size_t kBytes = kCount * sizeof(float);

// Exits with 77, which means "skipped", where there is no GPU.
inline float* filled_with(float value) {
  int gpus = 0;
  float* values;
  if (cudaGetDeviceCount(&gpus) || !gpus) std::puts("there is no GPU"), std::exit(77);
  const std::vector<float> filled(kCount, value);
  if (cudaMalloc(&values, kBytes)) std::exit(1);
  if (cudaMemcpy(values, filled.data(), kBytes, cudaMemcpyHostToDevice)) std::exit(1);
  return values;
}

template <class Launch>
int check_and_time(Launch launch, const float* result, float expected) {
  launch();
  std::vector<float> found(kCount);
  if (cudaMemcpy(found.data(), result, kBytes, cudaMemcpyDeviceToHost)) return 1;
  if (found != std::vector<float>(kCount, expected)) return 1;

  const int repeats = 100;
  float ms;
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaEventRecord(start);
  for (int i = 0; i < repeats; ++i) launch();
  cudaEventRecord(stop);
  if (cudaEventSynchronize(stop) || cudaEventElapsedTime(&ms, start, stop)) return 1;
  std::printf("time %.5f ms\n", ms / repeats);
  return 0;
}
