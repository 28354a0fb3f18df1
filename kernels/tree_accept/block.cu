// tree_accept with a block for each request and a thread for each node.
//
// Whether a node is its parent's accepted child does not depend on the path. So all nodes decide
// that at once, after a single trip to global memory, and the walk only follows links in shared
// memory.
#include "common/arguments.cuh"
#include "tree_accept/problem.cuh"

namespace tree_accept {
namespace {

constexpr int kMaxNodes = DDTREE_MAX_BUDGET + 1;
constexpr int kMaxThreads = kMaxNodes - 1;  // the root needs none
constexpr int kNoChild = INT32_MAX;
static_assert(kMaxThreads <= 1024);

__global__ void __launch_bounds__(kMaxThreads) block_kernel(Problem problem) {
  __shared__ int32_t targets[kMaxNodes], accepted_child[kMaxNodes];
  const Problem tree = problem.only(blockIdx.x);
  const int node = threadIdx.x + 1;

  int parent = -1, token = 0, target = 0;
  const int root_target = tree.target_tokens[0];
  if (node < tree.nodes) {
    parent = tree.parents[node], token = tree.tokens[node], target = tree.target_tokens[node];
    tree.paths[node] = -1;
  }
  targets[node] = target, accepted_child[node] = kNoChild;
  if (threadIdx.x == 0) targets[0] = root_target, accepted_child[0] = kNoChild;
  __syncthreads();

  if (0 <= parent && parent < node && token == targets[parent])
    atomicMin(&accepted_child[parent], node);
  __syncthreads();

  if (threadIdx.x != 0) return;
  int length = 0, last = 0;
  for (int next = 0; next != kNoChild; next = accepted_child[last])
    last = tree.paths[length++] = next;
  *tree.lengths = length;
  *tree.bonus_tokens = targets[last];
}

}  // namespace
}  // namespace tree_accept

using namespace ddtree;

ddtree_status ddtree_accept(int batch, int nodes, const int32_t* tokens, const int32_t* parents,
                            const int32_t* target_tokens, int32_t* paths, int32_t* lengths,
                            int32_t* bonus_tokens, void* stream) {
  DDTREE_TRY(check_range("batch", batch, 0, INT32_MAX));
  DDTREE_TRY(check_range("nodes", nodes, 1, tree_accept::kMaxNodes));
  if (batch == 0) return DDTREE_OK;
  DDTREE_TRY(check_array("tokens", tokens, 4));
  DDTREE_TRY(check_array("parents", parents, 4));
  DDTREE_TRY(check_array("target_tokens", target_tokens, 4));
  DDTREE_TRY(check_array("paths", paths, 4));
  DDTREE_TRY(check_array("lengths", lengths, 4));
  DDTREE_TRY(check_array("bonus_tokens", bonus_tokens, 4));
  const int threads = nodes > 1 ? nodes - 1 : 1;
  tree_accept::block_kernel<<<batch, threads, 0, static_cast<cudaStream_t>(stream)>>>(
      {batch, nodes, tokens, parents, target_tokens, paths, lengths, bonus_tokens});
  return check_cuda(cudaGetLastError());
}
