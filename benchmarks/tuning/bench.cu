// With EVERY_POINT, a file that lists POINT(width, height, rows, pad), it times all of those.
#include <gpubench/bench.cuh>

#include "transpose.cuh"

__global__ void fill(float* values, int count, uint64_t seed) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = gpubench::uniform(seed, i);
}

__global__ void plainly(const float* in, float* out, int rows, int columns) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows * columns) out[i] = in[i % rows * columns + i / rows];
}

int main() {
  constexpr int kRows = 4000, kColumns = 3000, kCount = kRows * kColumns, kThreads = 256;
  constexpr int kBlocks = (kCount + kThreads - 1) / kThreads;
  gpubench::Bench bench;
  bench.add({{"rows", kRows}, {"columns", kColumns}}, [=](gpubench::Case& c) {
    if (!gpubench::has_gpu()) throw gpubench::Skip("no GPU");
    auto &in = c.input<float>("in", kRows, kColumns), &out = c.output<float>("out", kColumns, kRows);
    const cudaStream_t stream = gpubench::stream();
    c.generate([&](uint64_t seed) { fill<<<kBlocks, kThreads, 0, stream>>>(in.data(), kCount, seed); });
    c.reference([&] {
      plainly<<<kBlocks, kThreads, 0, stream>>>(in.data(), out.data(), kRows, kColumns);
    });
    c.work(2.0 * in.bytes());
    const auto measure = [&](const char* name, auto launch) {
      c.gpu(name, [&](cudaStream_t s) { launch(in.data(), out.data(), kRows, kColumns, s); });
    };
#ifdef EVERY_POINT
#define POINT(...) measure(#__VA_ARGS__, transpose_with<__VA_ARGS__>);
#include EVERY_POINT
#else
    measure("tiled", transpose);
#endif
  });
  return bench.run();
}
