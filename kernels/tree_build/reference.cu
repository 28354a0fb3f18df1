// The definition of tree_build: best-first search on the CPU, comparing whole paths to break ties.
#include <queue>
#include <vector>

#include "tree_build/problem.cuh"

namespace tree_build {
namespace {

struct Path {
  std::vector<int> ranks;
  int parent;
  double parent_score, score;

  bool operator<(const Path& other) const {
    return score != other.score ? score < other.score : ranks > other.ranks;
  }
};

void build_one(const Problem& problem, int request) {
  std::priority_queue<Path> frontier;
  const auto push = [&](std::vector<int> ranks, int parent, double parent_score) {
    const double score = parent_score + problem.logprob(request, ranks.size(), ranks.back());
    if (score > -INFINITY) frontier.push({std::move(ranks), parent, parent_score, score});
  };

  problem.write_node(request, 0, -1, 0, 0);
  push({0}, 0, 0);
  int count = 1;
  for (; count < problem.nodes() && !frontier.empty(); ++count) {
    const Path best = frontier.top();
    frontier.pop();
    problem.write_node(request, count, best.parent, best.ranks.size(), best.ranks.back());

    std::vector<int> sibling = best.ranks, child = best.ranks;
    ++sibling.back();
    child.push_back(0);
    push(std::move(sibling), best.parent, best.parent_score);
    push(std::move(child), count, best.score);
  }

  problem.counts[request] = count;
  for (int node = count; node < problem.nodes(); ++node)
    problem.write_node(request, node, -1, 0, 0);
  for (int node = 0; node < problem.nodes(); ++node) problem.write_visibility(request, node);
}

}  // namespace

void reference(const Problem& problem) {
  for (int request = 0; request < problem.batch; ++request) build_one(problem, request);
}

}  // namespace tree_build
