// Kernels whose length can be dialled, for bench.cu and, through ctypes, for peers.py.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

__host__ __device__ inline uint32_t scramble(uint32_t value, int steps) {
  for (int i = 0; i < steps; ++i) value = (value ^ value >> 15) * 0x2C1B3C6Du + 1;
  return value;
}

extern "C" {

// Bound by memory: to = from, `passes` times over, in one kernel. `kib` is a multiple of 4.
void copy(const void* from, void* to, int kib, int passes, cudaStream_t stream);

// Bound by arithmetic: out[i] = scramble(i, steps), in blocks of 256 threads.
void compute(uint32_t* out, int blocks, int steps, int shared_bytes, cudaStream_t stream);
}
