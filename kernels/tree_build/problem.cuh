// tree_build: the likeliest paths through a draft's tokens. ddtree/ddtree.h gives shapes and
// layouts.
//
// A path's next sibling and first child both score no better than it does, and both follow it
// lexicographically. So a best-first search that pushes those two yields the paths in sorted order.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

#include "ddtree/ddtree.h"

namespace tree_build {

constexpr int kMaxNodes = DDTREE_MAX_BUDGET + 1;

// The pointers are the host's for reference(), and the device's for the kernels.
struct Problem {
  int batch, depth, width, budget;
  const int32_t* draft_tokens;
  const float* draft_logprobs;
  const int32_t* root_tokens;
  int32_t *counts, *tokens, *depths, *parents;
  uint8_t* visibility;

  __host__ __device__ int nodes() const { return budget + 1; }

  // The root has depth 0, so the draft's depths count from 1.
  __host__ __device__ int64_t draft_index(int request, int at_depth, int rank) const {
    return (int64_t{request} * depth + at_depth - 1) * width + rank;
  }

  __host__ __device__ float logprob(int request, int at_depth, int rank) const {
    if (at_depth > depth || rank >= width) return -INFINITY;
    return draft_logprobs[draft_index(request, at_depth, rank)];
  }

  __host__ __device__ uint8_t* visibility_row(int request, int node) const {
    return visibility + (int64_t{request} * nodes() + node) * nodes();
  }

  // A depth of 0 makes the node the root or padding.
  __host__ __device__ void write_node(int request, int node, int parent, int at_depth,
                                      int rank) const {
    const int64_t at = int64_t{request} * nodes() + node;
    parents[at] = parent;
    depths[at] = at_depth;
    if (at_depth > 0) {
      tokens[at] = draft_tokens[draft_index(request, at_depth, rank)];
    } else {
      tokens[at] = node == 0 && root_tokens ? root_tokens[request] : -1;
    }
  }

  // From the parents that write_node() has written.
  __host__ __device__ void write_visibility(int request, int node) const {
    uint8_t* row = visibility_row(request, node);
    for (int other = 0; other < nodes(); ++other) row[other] = 0;
    for (; node >= 0; node = parents[int64_t{request} * nodes() + node]) row[node] = 1;
  }
};

void reference(const Problem& problem);
cudaError_t naive(const Problem& problem, cudaStream_t stream);

}  // namespace tree_build
