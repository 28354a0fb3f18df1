// tree_build with a block for each request. One warp searches while the others clear the visibility
// matrix; then every thread writes out nodes.
//
// The search is a chain of dependent steps, so all that matters is how short a step is. The
// frontier is unsorted and lives in registers, and three warp reductions find its best path.
//
// Ties need no paths compared. A path's first child and next sibling belong, in lexicographic
// order, exactly where the path was; so each entry just carries its place in that order.
#include "common/arguments.cuh"
#include "tree_build/problem.cuh"

namespace tree_build {
namespace {

constexpr int kThreads = 256;

// The corner of the draft that nearly every search stays in is copied to shared memory.
constexpr int kCachedDepths = 32, kCachedRanks = 32;

// A cost is minus a score. It is never negative, so its bits sort as it does.
constexpr uint64_t kInfiniteCost = 0x7ff0000000000000;

struct alignas(16) Path {
  double parent_cost;
  int16_t parent, depth;
  int rank;
};

struct Shared {
  double logprobs[kCachedDepths][kCachedRanks];
  Path frontier[kMaxNodes];  // by slot
  Path nodes[kMaxNodes];
  int count;
};

// What a path is sorted by. The tag is its place above its slot, so one comparison settles a tie
// and names the winner.
struct Key {
  static constexpr uint32_t kPlace = 1 << 16;

  uint64_t cost = kInfiniteCost;
  uint32_t tag = 0;

  __device__ unsigned slot() const { return tag % kPlace; }
  __device__ bool operator<(Key other) const {
    return cost < other.cost + (tag < other.tag);  // by cost and then by tag, without a branch
  }
};
static_assert(kMaxNodes <= Key::kPlace && kMaxNodes <= INT16_MAX);

__device__ uint64_t cost_of(Path path, double logprob) {
  return __double_as_longlong(path.parent_cost - logprob);
}

template <int kFirst, int kCount, int kSlots>
__device__ Key least_of(const Key (&keys)[kSlots]) {
  if constexpr (kCount == 1) {
    return keys[kFirst];
  } else {
    const Key left = least_of<kFirst, kCount / 2>(keys);
    const Key right = least_of<kFirst + kCount / 2, kCount - kCount / 2>(keys);
    return right < left ? right : left;
  }
}

__device__ Key least_in_warp(Key key) {
  const uint32_t high = __reduce_min_sync(~0u, uint32_t(key.cost >> 32));
  const uint32_t low = __reduce_min_sync(~0u, key.cost >> 32 == high ? uint32_t(key.cost) : ~0u);
  const uint64_t cost = uint64_t{high} << 32 | low;
  return {cost, __reduce_min_sync(~0u, key.cost == cost ? key.tag : ~0u)};
}

// Slot s is keys[s / 32] in lane s % 32. Returns the number of nodes.
template <int kLaneSlots>
__device__ int search(const Problem& problem, int request, Shared& shared, unsigned lane) {
  Key keys[kLaneSlots];
  if (lane == 0) {
    shared.frontier[0] = {0, 0, 1, 0};
    keys[0].cost = cost_of(shared.frontier[0], shared.logprobs[0][0]);
  }

  int count = 1;
  for (; count <= problem.budget; ++count) {
    __syncwarp();
    const Key best = least_in_warp(least_of<0, kLaneSlots>(keys));
    if (best.cost == kInfiniteCost) break;
    const Path path = shared.frontier[best.slot()];
    __syncwarp();

    // The child takes over the path's slot and place. The sibling takes a new slot and the next
    // place.
    const Path child{__longlong_as_double(best.cost), int16_t(count), int16_t(path.depth + 1), 0};
    const Path sibling{path.parent_cost, path.parent, path.depth, path.rank + 1};
    double child_logprob, sibling_logprob;
    if (__builtin_expect(child.depth <= kCachedDepths && sibling.rank < kCachedRanks, true)) {
      child_logprob = shared.logprobs[child.depth - 1][child.rank];
      sibling_logprob = shared.logprobs[sibling.depth - 1][sibling.rank];
    } else {
      child_logprob = problem.logprob(request, child.depth, child.rank);
      sibling_logprob = problem.logprob(request, sibling.depth, sibling.rank);
    }
    const Key child_key{cost_of(child, child_logprob), best.tag};
    const Key sibling_key{cost_of(sibling, sibling_logprob),
                          best.tag - best.slot() + Key::kPlace + count};
    if (lane == 0) {
      shared.nodes[count] = path;
      shared.frontier[best.slot()] = child;
      shared.frontier[count] = sibling;
    }
#pragma unroll
    for (int i = 0; i < kLaneSlots; ++i) {
      const unsigned slot = 32 * i + lane;
      if (keys[i].tag > best.tag) keys[i].tag += Key::kPlace;
      if (slot == best.slot()) keys[i] = child_key;
      if (slot == count) keys[i] = sibling_key;
    }
  }
  return count;
}

// Zeroes a range of any alignment, mostly 16 bytes at a time.
__device__ void clear(uint8_t* bytes, int size, int thread, int threads) {
  const int head = min(size, int(-reinterpret_cast<uintptr_t>(bytes) % sizeof(uint4)));
  const int chunks = (size - head) / sizeof(uint4), tail = head + chunks * sizeof(uint4);
  for (int i = thread; i < chunks; i += threads) reinterpret_cast<uint4*>(bytes + head)[i] = {};
  if (thread < head) bytes[thread] = 0;
  if (tail + thread < size) bytes[tail + thread] = 0;
}

template <int kLaneSlots>
__global__ void __launch_bounds__(kThreads) warp_kernel(const __grid_constant__ Problem problem) {
  __shared__ Shared shared;
  const int request = blockIdx.x, nodes = problem.nodes();
#pragma unroll
  for (int first = 0; first < kCachedDepths * kCachedRanks; first += kThreads) {
    const int level = (first + threadIdx.x) / kCachedRanks, rank = threadIdx.x % kCachedRanks;
    shared.logprobs[level][rank] = problem.logprob(request, level + 1, rank);
  }
  __syncthreads();

  // Through a shuffle, the compiler knows that a warp takes this branch whole.
  if (__shfl_sync(~0u, threadIdx.x, 0) == 0) {
    const int count = search<kLaneSlots>(problem, request, shared, threadIdx.x);
    if (threadIdx.x == 0) shared.count = problem.counts[request] = count;
  } else {
    clear(problem.visibility_row(request, 0), nodes * nodes, threadIdx.x - 32, kThreads - 32);
  }
  __syncthreads();

  for (int node = threadIdx.x; node < nodes; node += kThreads) {
    const Path path = 0 < node && node < shared.count ? shared.nodes[node] : Path{0, -1, 0, 0};
    uint8_t* row = problem.visibility_row(request, node);
    row[node] = 1;
    for (int above = path.parent; above >= 0; above = above ? shared.nodes[above].parent : -1) {
      row[above] = 1;
    }
    problem.write_node(request, node, path.parent, path.depth, path.rank);
  }
}
static_assert(kThreads % kCachedRanks == 0 && kCachedDepths * kCachedRanks % kThreads == 0);

// A step's time grows with the slots, so this takes the fewest that hold the budget.
template <int kLaneSlots = 1>
cudaError_t launch(const Problem& problem, cudaStream_t stream) {
  if constexpr (32 * kLaneSlots < DDTREE_MAX_BUDGET) {
    if (32 * kLaneSlots < problem.budget) return launch<2 * kLaneSlots>(problem, stream);
  }
  warp_kernel<kLaneSlots><<<problem.batch, kThreads, 0, stream>>>(problem);
  return cudaGetLastError();
}

}  // namespace
}  // namespace tree_build

using namespace ddtree;

ddtree_status ddtree_build(int batch, int depth, int width, int budget, const int32_t* draft_tokens,
                           const float* draft_logprobs, const int32_t* root_tokens, int32_t* counts,
                           int32_t* tokens, int32_t* depths, int32_t* parents, uint8_t* visibility,
                           void* stream) {
  DDTREE_TRY(check_range("batch", batch, 0, INT32_MAX));
  DDTREE_TRY(check_range("depth", depth, 1, INT32_MAX));
  DDTREE_TRY(check_range("width", width, 1, INT32_MAX));
  DDTREE_TRY(check_range("budget", budget, 0, DDTREE_MAX_BUDGET));
  if (batch == 0) return DDTREE_OK;
  DDTREE_TRY(check_array("draft_tokens", draft_tokens, 4));
  DDTREE_TRY(check_array("draft_logprobs", draft_logprobs, 4));
  DDTREE_TRY(check_alignment("root_tokens", root_tokens, 4));
  DDTREE_TRY(check_array("counts", counts, 4));
  DDTREE_TRY(check_array("tokens", tokens, 4));
  DDTREE_TRY(check_array("depths", depths, 4));
  DDTREE_TRY(check_array("parents", parents, 4));
  DDTREE_TRY(check_array("visibility", visibility, 1));
  return check_cuda(tree_build::launch({batch, depth, width, budget, draft_tokens, draft_logprobs,
                                        root_tokens, counts, tokens, depths, parents, visibility},
                                       static_cast<cudaStream_t>(stream)));
}
