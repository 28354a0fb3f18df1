// out = a * x + y over n floats. The arrays are in GPU memory and aligned to 16 bytes.
#pragma once

#include <cuda_runtime.h>

#include <vector>

// One element a thread.
void saxpy_naive(float a, const float* x, const float* y, float* out, int n, cudaStream_t stream);

// Each thread moves VECTORS vectors of 16 bytes.
void saxpy_wide(float a, const float* x, const float* y, float* out, int n, cudaStream_t stream);

// In float64, to judge the others by.
inline std::vector<double> saxpy_reference(double a, const std::vector<float>& x,
                                           const std::vector<float>& y) {
  std::vector<double> out(x.size());
  for (size_t i = 0; i < x.size(); ++i) out[i] = a * x[i] + y[i];
  return out;
}
