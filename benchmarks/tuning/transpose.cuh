// out = in transposed, for a rows × columns matrix of floats, through a tile in shared memory.
#pragma once

#include <cuda_runtime.h>

// A block moves a tile of kHeight × kWidth with kWidth × kRows threads. kPad floats after each of
// the tile's rows keep its columns out of one bank.
template <int kWidth, int kHeight, int kRows, int kPad>
__global__ void __launch_bounds__(kWidth* kRows)
    tiled(const float* __restrict__ in, float* __restrict__ out, int rows, int columns) {
  static_assert(kWidth * kRows <= 1024 && kHeight % kRows == 0, "the threads must tile the tile");
  __shared__ float tile[kHeight][kWidth + kPad];
  const int top = blockIdx.y * kHeight, left = blockIdx.x * kWidth;
#pragma unroll
  for (int step = 0; step < kHeight / kRows; ++step) {
    const int y = step * kRows + threadIdx.x / kWidth, x = threadIdx.x % kWidth;
    if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < kHeight / kRows; ++step) {
    const int at = step * kWidth * kRows + threadIdx.x, x = at / kHeight, y = at % kHeight;
    if (top + y < rows && left + x < columns) out[(left + x) * rows + top + y] = tile[y][x];
  }
}

template <int kWidth, int kHeight, int kRows, int kPad>
void transpose_with(const float* in, float* out, int rows, int columns, cudaStream_t stream) {
  const dim3 grid((columns + kWidth - 1) / kWidth, (rows + kHeight - 1) / kHeight);
  tiled<kWidth, kHeight, kRows, kPad><<<grid, kWidth * kRows, 0, stream>>>(in, out, rows, columns);
}

// With the values of the parameters WIDTH, HEIGHT, ROWS and PAD.
void transpose(const float* in, float* out, int rows, int columns, cudaStream_t stream);
