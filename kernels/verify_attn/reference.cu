// The definition of verify_attn, one row at a time on the CPU.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "verify_attn/problem.cuh"

namespace verify_attn {

void reference(const Problem& problem, int request, int row, float* out) {
  const std::vector<float> query(problem.query(request, row), problem.query(request, row + 1));
  std::vector<const bf16*> keys;
  std::vector<double> scores;
  for (int token = 0; token < problem.tokens(request); ++token) {
    if (!problem.sees(request, row, token)) continue;
    const bf16* key = problem.key(request, token);
    const double dot = std::transform_reduce(query.begin(), query.end(), key, 0.0, std::plus(),
                                             [](double q, bf16 k) { return q * float(k); });
    keys.push_back(key);
    scores.push_back(problem.scale * dot);
  }

  std::fill_n(out, kValueDim, 0.0f);
  if (keys.empty()) return;

  const double top = *std::max_element(scores.begin(), scores.end());
  double total = 0, weighted[kValueDim] = {};
  for (size_t k = 0; k < keys.size(); ++k) {
    const double weight = std::exp(scores[k] - top);
    total += weight;
    for (int i = 0; i < kValueDim; ++i) weighted[i] += weight * float(keys[k][i]);
  }
  for (int i = 0; i < kValueDim; ++i) out[i] = static_cast<float>(weighted[i] / total);
}

}  // namespace verify_attn
