#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

__host__ __device__ inline float square(float value) { return value * value; }

void square_on_gpu(float* values, int64_t count, cudaStream_t stream);
