#pragma once

#include <cstdio>
#include <cstdlib>

constexpr int kCount = 1 << 22, kBlock = 256, kBlocks = kCount / kBlock;

// Exits with 77, which means "skipped", where there is no GPU.
inline float* filled_with(float value) {
  int gpus = 0;
  float* values;
  if (cudaGetDeviceCount(&gpus) || !gpus) std::puts("there is no GPU"), std::exit(77);
  if (cudaMallocManaged(&values, kCount * sizeof(float))) std::exit(1);
  for (int i = 0; i < kCount; ++i) values[i] = value;
  return values;
}

template <class Launch>
int check_and_time(Launch launch, const float* result, float expected) {
  launch();
  if (cudaDeviceSynchronize()) return 1;
  for (int i = 0; i < kCount; ++i)
    if (result[i] != expected) return 1;

  const int repeats = 100;
  float ms;
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  launch();  // brings the pages back to the device
  cudaEventRecord(start);
  for (int i = 0; i < repeats; ++i) launch();
  cudaEventRecord(stop);
  if (cudaEventSynchronize(stop) || cudaEventElapsedTime(&ms, start, stop)) return 1;
  std::printf("time %.5f ms\n", ms / repeats);
  return 0;
}
