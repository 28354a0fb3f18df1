// With gpubench's harness, which checks each result and paces itself on a shared GPU.
#include <gpubench/bench.cuh>

#include "scale.h"

int main() {
  gpubench::Bench bench("cpu");
  const int count = 1 << 16;
  bench.add({{"n", count}}, [=](gpubench::Case& c) {
    auto& values = c.in_place<float>("values", count);
    c.generate([&](uint64_t seed) { values.write(gpubench::random(count, seed)); });
    c.reference([&] {
      auto doubled = values.read();
      for (float& value : doubled) value += value;
      values.write(doubled);
    });
    c.cpu("cpu", [count, host = values.host()] {
      for (int i = 0; i < count; ++i) host[i] *= 2;
    });
    c.gpu("kernel", [&](cudaStream_t stream) { scale(values.data(), count, 2, stream); });
  });
  return bench.run();
}
