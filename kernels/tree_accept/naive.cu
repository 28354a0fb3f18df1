// The baseline: one thread for each request does what the CPU does, waiting on memory at every
// node.
#include "tree_accept/problem.cuh"

namespace tree_accept {

static __global__ void naive_kernel(Problem problem) { walk(problem.only(blockIdx.x)); }

cudaError_t naive(const Problem& problem, cudaStream_t stream) {
  naive_kernel<<<problem.batch, 1, 0, stream>>>(problem);
  return cudaGetLastError();
}

}  // namespace tree_accept
