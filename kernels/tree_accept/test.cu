// Both kernels against the CPU reference, bit for bit.
#include <gpubench/test.cuh>

#include "tree_accept/inputs.cuh"

using namespace tree_accept;

static void run_and_check(const Trees& trees) {
  const std::vector<int32_t> expected = trees.expected();
  const gpubench::Buffer input(trees.input);
  gpubench::Buffer<int32_t> output(expected.size());
  const Problem problem = trees.problem(input.data(), output.data());
  const std::string at = " with " + std::to_string(problem.nodes) + " nodes";

  output.poison();
  block(problem, nullptr);
  gpubench::expect_equal(output, expected, "block" + at);
  output.poison();
  gpubench::check_cuda(naive(problem, nullptr));
  gpubench::expect_equal(output, expected, "naive" + at);
}

int main() {
  gpubench::Tests tests;
  tests.gpu("random trees match, from a lone root to the largest", [] {
    for (int nodes : {1, 2, 32, 33, 34, 65, 256, 1024, 1025}) {
      for (int agreed : {0, 3, 15}) run_and_check(Trees({17, nodes, 8, 160000, agreed}));
    }
  });
  tests.gpu("a chain is accepted to its end",
            [] { run_and_check(Trees({3, 1025, 1, 160000, 1024})); });
  tests.gpu("of siblings with the same token, the first wins",
            [] { run_and_check(Trees({64, 200, 200, 2, 0})); });
  tests.gpu("padding and parents out of order are nobody's children", [] {
    Trees trees({64, 40, 3, 1, 0});
    const int32_t strays[] = {-1, 39, 1 << 30, INT32_MIN};
    for (size_t i = 0; i < trees.size(); i += 7) trees.parents()[i] = strays[i % 4];
    run_and_check(trees);
  });
  return tests.finish();
}
