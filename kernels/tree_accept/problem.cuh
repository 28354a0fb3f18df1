// tree_accept: the path that the large model agrees with. ddtree/ddtree.h gives shapes and layouts.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "ddtree/ddtree.h"

namespace tree_accept {

// The pointers are the host's for reference(), and the device's for the kernels.
struct Problem {
  int batch, nodes;
  const int32_t *tokens, *parents, *target_tokens;
  int32_t *paths, *lengths, *bonus_tokens;

  // The same problem with only one request in it.
  __host__ __device__ Problem only(int request) const {
    const int64_t at = int64_t{request} * nodes;
    return {1,
            nodes,
            tokens + at,
            parents + at,
            target_tokens + at,
            paths + at,
            lengths + request,
            bonus_tokens + request};
  }
};

// The definition, for one request. Children follow their parents, so one pass finds the whole path.
__host__ __device__ inline void walk(const Problem& tree) {
  int length = 1, current = tree.paths[0] = 0;
  for (int node = 1; node < tree.nodes; ++node) {
    if (tree.parents[node] == current && tree.tokens[node] == tree.target_tokens[current]) {
      current = tree.paths[length++] = node;
    }
  }
  for (int i = length; i < tree.nodes; ++i) tree.paths[i] = -1;
  *tree.lengths = length;
  *tree.bonus_tokens = tree.target_tokens[current];
}

inline void reference(const Problem& problem) {
  for (int request = 0; request < problem.batch; ++request) walk(problem.only(request));
}

cudaError_t naive(const Problem& problem, cudaStream_t stream);

}  // namespace tree_accept
