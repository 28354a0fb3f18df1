#include <gpubench/test.cuh>

#include "saxpy.cuh"

int main() {
  gpubench::Tests tests;
  for (int n : {1, 3, 1024, 100'003})
    tests.gpu("both kernels match the reference at n=" + std::to_string(n), [=] {
      const auto x = gpubench::random(n, 1), y = gpubench::random(n, 2);
      gpubench::Buffer<float> gpu_x(x), gpu_y(y), out(n);
      for (auto saxpy : {saxpy_naive, saxpy_wide}) {
        out.poison();
        saxpy(2, gpu_x.data(), gpu_y.data(), out.data(), n, gpubench::stream());
        gpubench::expect_close(out, saxpy_reference(2, x, y), 1e-6);
      }
    });
  return tests.finish();
}
