// The baseline: one thread searches for each request, scanning its whole frontier for every node.
//
// The frontier is kept in lexicographic order, so the first of the best wins a tie. That is easy,
// because a path's first child and next sibling belong exactly where the path was.
#include "tree_build/problem.cuh"

namespace tree_build {
namespace {

struct Path {
  double parent_score, score;
  int parent, depth, rank;
};

__global__ void naive_kernel(Problem problem) {
  __shared__ Path frontier[kMaxNodes];
  const int request = blockIdx.x;
  const auto extend = [&](int parent, double parent_score, int depth, int rank) {
    return Path{parent_score, parent_score + problem.logprob(request, depth, rank), parent, depth,
                rank};
  };

  problem.write_node(request, 0, -1, 0, 0);
  frontier[0] = extend(0, 0, 1, 0);
  int count = 1;  // of nodes, and of paths in the frontier
  for (; count < problem.nodes(); ++count) {
    int at = 0;
    for (int i = 1; i < count; ++i) {
      if (frontier[i].score > frontier[at].score) at = i;
    }
    const Path best = frontier[at];
    if (best.score == -INFINITY) break;
    problem.write_node(request, count, best.parent, best.depth, best.rank);

    for (int i = count; i > at + 1; --i) frontier[i] = frontier[i - 1];
    frontier[at] = extend(count, best.score, best.depth + 1, 0);
    frontier[at + 1] = extend(best.parent, best.parent_score, best.depth, best.rank + 1);
  }

  problem.counts[request] = count;
  for (int node = count; node < problem.nodes(); ++node)
    problem.write_node(request, node, -1, 0, 0);
  for (int node = 0; node < problem.nodes(); ++node) problem.write_visibility(request, node);
}

}  // namespace

cudaError_t naive(const Problem& problem, cudaStream_t stream) {
  naive_kernel<<<problem.batch, 1, 0, stream>>>(problem);
  return cudaGetLastError();
}

}  // namespace tree_build
