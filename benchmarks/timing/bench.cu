// Times the workloads that its arguments name: `copy KIB PASSES`, or `compute WAVES STEPS SHARED`,
// where a wave is one block on every SM and SHARED is in KiB, or -1 for all that a block may have.
#include <gpubench/bench.cuh>

#include <cstdio>

#include "workloads.cuh"

constexpr size_t kChecked = 1024;

__global__ void fill(uint32_t* values) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = scramble(i, 2);
}

void expect_tail(gpubench::Case& c, gpubench::Buffer<uint32_t>& out, int steps, size_t count) {
  const size_t first = out.size() - count;
  std::vector<uint32_t> expected;
  for (size_t i = first; i < out.size(); ++i) expected.push_back(scramble(i, steps));
  c.check([=, &out] { return gpubench::error(out.read(first, count), expected); }, 0, out);
}

void bench_copy(gpubench::Case& c, int kib, int passes) {
  gpubench::needs(size_t{2048} * kib);
  gpubench::Buffer<uint32_t> from(size_t{256} * kib), to(from.size());
  if (gpubench::has_gpu()) fill<<<kib, 256>>>(from.data());
  c.work(2.0 * from.bytes() * passes);
  expect_tail(c, to, 2, kChecked);
  c.gpu("copy", [&](cudaStream_t s) { copy(from.data(), to.data(), kib, passes, s); });
}

void bench_compute(gpubench::Case& c, int waves, int steps, int shared_kib) {
  if (!gpubench::has_gpu()) throw gpubench::Skip(gpubench_gpu_absence());
  cudaDeviceProp gpu;
  gpubench::check_cuda(cudaGetDeviceProperties(&gpu, 0));
  const int blocks = waves * gpu.multiProcessorCount;
  const int shared = shared_kib < 0 ? gpu.sharedMemPerBlockOptin : shared_kib << 10;
  gpubench::Buffer<uint32_t> out(256 * blocks);
  expect_tail(c, out, steps, 4);
  c.gpu("compute", [&](cudaStream_t s) { compute(out.data(), blocks, steps, shared, s); });
}

int main(int count, char** arguments) {
  gpubench::Bench bench;
  for (int i = 1; i < count; ++i) {
    int a, b, shared;
    if (std::sscanf(arguments[i], "copy %d %d", &a, &b) == 2)
      bench.add({{"kib", a}, {"passes", b}}, [=](gpubench::Case& c) { bench_copy(c, a, b); });
    else if (std::sscanf(arguments[i], "compute %d %d %d", &a, &b, &shared) == 3)
      bench.add({{"waves", a}, {"steps", b}, {"shared", shared}},
                [=](gpubench::Case& c) { bench_compute(c, a, b, shared); });
    else
      return std::fprintf(stderr, "unknown workload: %s\n", arguments[i]), 2;
  }
  return bench.run();
}
