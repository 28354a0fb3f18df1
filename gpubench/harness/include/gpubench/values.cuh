// Making inputs, and comparing outputs with a reference.
#pragma once

#include <gpubench/gpu.cuh>

#include <cmath>
#include <cstdint>

namespace gpubench {

// The `index`-th number of a fixed sequence that is uniform in [-1, 1), the same on CPU and GPU.
__host__ __device__ inline float uniform(uint64_t seed, uint64_t index) {
  uint64_t bits = (seed + 1) * 0xD1342543DE82EF95ull + index * 0x9E3779B97F4A7C15ull;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
  return static_cast<float>(bits >> 40) * 0x1p-23f - 1.0f;
}

template <class T = float>
std::vector<T> random(size_t count, uint64_t seed) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>(uniform(seed, i));
  return values;
}

// For integers, the number of elements that differ. Otherwise the largest difference over the
// largest expected magnitude, so that small outputs cannot pass by being small; NaN if either has
// one.
template <class Got, class Expected>
double error(const std::vector<Got>& got, const std::vector<Expected>& expected) {
  if (got.size() != expected.size())
    throw Failure("got " + std::to_string(got.size()) + " values, expected " +
                  std::to_string(expected.size()));
  if constexpr (std::is_integral<Got>::value && std::is_integral<Expected>::value) {
    size_t wrong = 0;
    for (size_t i = 0; i < got.size(); ++i) wrong += got[i] != expected[i];
    return static_cast<double>(wrong);
  } else {
    const auto widen = [](auto value) -> double {
      if constexpr (std::is_arithmetic<decltype(value)>::value)
        return value;
      else
        return static_cast<float>(value);  // half, bf16 and fp8 convert through float
    };
    double worst = 0, scale = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      const double a = widen(got[i]), b = widen(expected[i]);
      if (std::isnan(a) || std::isnan(b)) return NAN;
      if (a != b) worst = std::fmax(worst, std::fabs(a - b));
      if (std::isfinite(b)) scale = std::fmax(scale, std::fabs(b));
    }
    return scale > 0 ? worst / scale : worst;
  }
}

template <class Got, class Expected>
double error(const Buffer<Got>& got, const std::vector<Expected>& expected) {
  return error(got.read(), expected);
}

}  // namespace gpubench
