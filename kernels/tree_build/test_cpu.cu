// The reference on drafts small enough to work out by hand.
#include <gpubench/test.cuh>

#include "tree_build/inputs.cuh"

using namespace tree_build;
using Words = std::vector<int32_t>;

// Two depths of two tokens: 10 and 11, then 20 and 21.
static void expect_tree(std::vector<float> logprobs, int count, Words tokens, Words parents) {
  Draft draft({1, 2, 2, int(tokens.size()) - 1}, like_a_model);
  draft.tokens = {10, 11, 20, 21};
  draft.logprobs = logprobs;
  Words output = draft.expected();
  const Problem built = draft.problem(nullptr, nullptr, output.data());
  gpubench::expect(built.counts[0] == count, std::to_string(count) + " nodes");
  gpubench::expect_equal(Words(built.tokens, built.tokens + built.nodes()), tokens, "the tokens");
  gpubench::expect_equal(Words(built.parents, built.parents + built.nodes()), parents,
                         "the parents");
}

int main() {
  gpubench::Tests tests;
  tests.cpu("nodes come by falling score",
            [] { expect_tree({-1, -2.5, -1, -4}, 5, {-1, 10, 20, 11, 20}, {-1, 0, 1, 0, 3}); });
  tests.cpu("ties come in lexicographic order",
            [] { expect_tree({0, 0, 0, 0}, 5, {-1, 10, 20, 21, 11}, {-1, 0, 1, 1, 0}); });
  tests.cpu("impossible paths leave padding", [] {
    expect_tree({-1, -INFINITY, -1, -INFINITY}, 3, {-1, 10, 20, -1}, {-1, 0, 1, -1});
  });
  return tests.finish();
}
