#include "transpose.cuh"

#ifndef WIDTH
#define WIDTH 16
#endif
#ifndef HEIGHT
#define HEIGHT 16
#endif
#ifndef ROWS
#define ROWS 8
#endif
#ifndef PAD
#define PAD 0
#endif

void transpose(const float* in, float* out, int rows, int columns, cudaStream_t stream) {
  transpose_with<WIDTH, HEIGHT, ROWS, PAD>(in, out, rows, columns, stream);
}
