// The reference on a tree small enough to walk by hand.
#include <gpubench/test.cuh>

#include "tree_accept/problem.cuh"

using Words = std::vector<int32_t>;

// The root has the children 1 and 2, and node 2 has the child 3. Node 4 is padding.
static void expect_walk(Words targets, Words path, int length, int bonus) {
  const Words tokens = {-1, 10, 11, 20, -1}, parents = {-1, 0, 0, 2, -1};
  Words got(5);
  int32_t got_length, got_bonus;
  tree_accept::reference(
      {1, 5, tokens.data(), parents.data(), targets.data(), got.data(), &got_length, &got_bonus});
  gpubench::expect_equal(got, path, "the path");
  gpubench::expect_equal(Words{got_length, got_bonus}, Words{length, bonus},
                         "the length and bonus");
}

int main() {
  gpubench::Tests tests;
  tests.cpu("the path follows the target to a leaf",
            [] { expect_walk({11, 0, 20, 77, 0}, {0, 2, 3, -1, -1}, 3, 77); });
  tests.cpu("a token under another parent is not accepted",
            [] { expect_walk({10, 20, 0, 0, 0}, {0, 1, -1, -1, -1}, 2, 20); });
  tests.cpu("padding is never accepted",
            [] { expect_walk({-1, 0, 0, 0, 0}, {0, -1, -1, -1, -1}, 1, -1); });
  return tests.finish();
}
