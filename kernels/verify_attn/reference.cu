// The definition of verify_attn, one row at a time on the CPU.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "verify_attn/problem.cuh"

namespace verify_attn {
namespace {

float widened(bf16 x) { return x; }

// On the CPU, a cast from fp8 takes many times as long as the arithmetic that follows it.
const auto kFp8Values = [] {
  std::array<float, 256> values;
  fp8 x;
  for (int bits = 0; bits < 256; ++bits) x.__x = bits, values[bits] = float(x);
  return values;
}();

float widened(fp8 x) { return kFp8Values[x.__x]; }

}  // namespace

template <typename Key>
void reference(const Problem<Key>& problem, int request, int row, float* out) {
  const std::vector<float> query(problem.query(request, row), problem.query(request, row + 1));
  std::vector<const Key*> keys;
  std::vector<double> scores;
  for (int token = 0; token < problem.tokens(request); ++token) {
    if (!problem.sees(request, row, token)) continue;
    const Key* key = problem.key(request, token);
    const double dot = std::transform_reduce(query.begin(), query.end(), key, 0.0, std::plus(),
                                             [](double q, Key k) { return q * widened(k); });
    keys.push_back(key);
    scores.push_back(dot * problem.scale * problem.key_scale);
  }

  std::fill_n(out, kValueDim, 0.0f);
  if (keys.empty()) return;

  const double top = *std::max_element(scores.begin(), scores.end());
  double total = 0, weighted[kValueDim] = {};
  for (size_t k = 0; k < keys.size(); ++k) {
    const double weight = std::exp(scores[k] - top);
    total += weight;
    for (int i = 0; i < kValueDim; ++i) weighted[i] += weight * widened(keys[k][i]);
  }
  for (int i = 0; i < kValueDim; ++i)
    out[i] = static_cast<float>(problem.key_scale * weighted[i] / total);
}

template void reference(const Problem<bf16>&, int, int, float*);
template void reference(const Problem<fp8>&, int, int, float*);

}  // namespace verify_attn
