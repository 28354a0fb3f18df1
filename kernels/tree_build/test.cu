// Both kernels against the CPU reference, bit for bit.
#include <gpubench/test.cuh>

#include "tree_build/inputs.cuh"

using namespace tree_build;

static void run_and_check(Shape shape, const Distribution& draw) {
  const Draft draft(shape, draw);
  const std::vector<int32_t> expected = draft.expected();
  const gpubench::Buffer tokens(draft.tokens);
  const gpubench::Buffer logprobs(draft.logprobs);
  gpubench::Buffer<int32_t> output(expected.size());
  const Problem problem = draft.problem(tokens.data(), logprobs.data(), output.data());
  const std::string at = " at budget " + std::to_string(shape.budget);

  output.poison();
  warp(problem, nullptr);
  gpubench::expect_equal(output, expected, "warp" + at);
  if (shape.budget <= 300) {  // beyond that, naive would hold the GPU for too long
    output.poison();
    gpubench::check_cuda(naive(problem, nullptr));
    gpubench::expect_equal(output, expected, "naive" + at);
  }
  gpubench::pace();
}

int main() {
  gpubench::Tests tests;
  tests.gpu("every size of frontier matches, from a budget of 0", [] {
    for (int budget : {0, 1, 2, 31, 32, 33, 64, 65, 128, 129, 255, 257, 512, 513, 1024}) {
      run_and_check({5, 15, 64, budget}, like_a_model);
    }
  });
  tests.gpu("ties go to the lexicographically smaller path", [] {
    for (int budget : {20, 200, 1024}) {
      run_and_check({9, 6, 5, budget},
                    [](std::mt19937& random, int) { return -float(random() % 3); });
      run_and_check({2, 4, 50, budget},
                    [](std::mt19937&, int rank) { return rank % 2 ? 0.0f : -0.0f; });
    }
  });
  tests.gpu("scores that differ only in float64 are told apart", [] {
    run_and_check({9, 8, 4, 150}, [](std::mt19937& random, int) {
      return -std::ldexp(1.0f + random() % 3, -int(random() % 4) * 20);
    });
  });
  tests.gpu("a path that scores -inf is never a node", [] {
    run_and_check({64, 5, 3, 100}, [](std::mt19937& random, int rank) {
      return random() % 2 ? -INFINITY : like_a_model(random, rank);
    });
  });
  tests.gpu("a budget above the number of paths leaves padding",
            [] { run_and_check({3, 3, 3, 64}, like_a_model); });
  tests.gpu("chains and fans match", [] {
    run_and_check({2, 15, 1, 64}, like_a_model);
    run_and_check({2, 2000, 1, 1024}, like_a_model);
    run_and_check({2, 1, 2000, 1024}, like_a_model);
  });
  return tests.finish();
}
