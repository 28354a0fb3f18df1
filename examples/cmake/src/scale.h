#pragma once

#include <cuda_runtime_api.h>

#include <cstdio>

#include "config.h"

constexpr int blocks_for(int count) { return (count + kBlock - 1) / kBlock; }

// Multiplies `count` values on the device by `factor`, in place.
void scale(float* values, int count, float factor, cudaStream_t stream = nullptr);

inline bool has_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess && count) return true;
  std::puts("there is no GPU");
  return false;
}
