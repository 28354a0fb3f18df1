// flash: verify_attn on tensor cores, with the tokens split among blocks. Read schedule.cuh for how
// the work is divided, the pipeline.cuh of narrow/ and wide/ for what the two kinds of block do,
// and partials.cuh for the merge. This file checks the arguments and chooses the kind.
#include <climits>
#include <cmath>

#include "common/arguments.cuh"
#include "verify_attn/flash.cuh"

namespace verify_attn {
namespace {

template <typename Block, typename Key>
cudaError_t launch_with(const Problem<Key>& problem, Partials partials, Grid grid,
                        cudaStream_t stream) {
  static_assert(kIsUsed<Block>);
  const cudaError_t error = launch_flash<Block>(problem, partials, grid, stream);
  if (error != cudaSuccess) return error;
  return launch_merge<typename Block::Columns>(problem, problem.key_scale, partials, grid, stream);
}

// With the narrowest block that holds a group's rows.
template <typename Key, int kBands = 1>
cudaError_t launch(const Problem<Key>& problem, Partials partials, Grid grid, cudaStream_t stream) {
  constexpr int kRows = kBands * narrow::kBandRows;
  if constexpr (kRows > kNarrowRows<Key>) {
    return launch_with<wide::Block<Key>>(problem, partials, grid, stream);
  } else {
    if constexpr (kRows < kBlockRows) {
      if (grid.group_rows > kRows) return launch<Key, kBands + 1>(problem, partials, grid, stream);
    }
    return launch_with<narrow::Block<Key, kBands>>(problem, partials, grid, stream);
  }
}

ddtree_status check_shape(int batch, int heads, int nodes) {
  // These keep every count of rows and tiles within an int.
  constexpr int kMaxBatch = 1 << 20, kMaxHeads = 1 << 10;
  DDTREE_TRY(ddtree::check_range("batch", batch, 0, kMaxBatch));
  DDTREE_TRY(ddtree::check_range("heads", heads, 1, kMaxHeads));
  DDTREE_TRY(ddtree::check_range("nodes", nodes, 1, DDTREE_MAX_VERIFY_NODES));
  return ddtree::check_range("batch * nodes * heads", int64_t{batch} * nodes * heads, 0, INT_MAX);
}

ddtree_status grid_for_device(int rows, Grid& grid) {
  int device, sm_count;
  DDTREE_TRY(ddtree::check_cuda(cudaGetDevice(&device)));
  DDTREE_TRY(ddtree::check_cuda(
      cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, device)));
  grid = choose_grid(rows, sm_count);
  return DDTREE_OK;
}

template <typename Key>
ddtree_status verify(const Problem<Key>& problem, void* workspace, size_t workspace_bytes,
                     void* stream) {
  using namespace ddtree;
  DDTREE_TRY(check_shape(problem.batch, problem.heads, problem.nodes));
  if (!std::isfinite(problem.scale))
    return fail(DDTREE_BAD_SCALE, "scale is %f; it must be finite", problem.scale);
  if (!(problem.key_scale > 0 && std::isfinite(problem.scale * problem.key_scale))) {
    return fail(DDTREE_BAD_SCALE, "key_scale is %g; it must be above 0, and finite times scale",
                problem.key_scale);
  }
  if (problem.batch == 0) return DDTREE_OK;
  DDTREE_TRY(check_array("q", problem.q, 16));
  DDTREE_TRY(check_alignment("pool", problem.pool, 16));
  DDTREE_TRY(check_array("kv_indptr", problem.kv_indptr, alignof(int32_t)));
  DDTREE_TRY(check_alignment("kv_indices", problem.kv_indices, alignof(int64_t)));
  DDTREE_TRY(check_array("tree_keys", problem.tree_keys, 16));
  DDTREE_TRY(check_array("mask", problem.mask, 1));
  DDTREE_TRY(check_alignment("mask_indptr", problem.mask_indptr, alignof(int64_t)));
  DDTREE_TRY(check_array("out", problem.out, 16));
  DDTREE_TRY(check_array("workspace", workspace, 16));

  Grid grid;
  DDTREE_TRY(grid_for_device(problem.rows(), grid));
  if (const size_t needed = Partials::bytes(grid.spans, problem.rows()); workspace_bytes < needed) {
    return fail(DDTREE_SMALL_WORKSPACE, "workspace_bytes is %zu; this shape needs %zu",
                workspace_bytes, needed);
  }

  const Partials partials(workspace, grid.spans, problem.rows());
  return check_cuda(launch(problem, partials, grid, static_cast<cudaStream_t>(stream)));
}

}  // namespace
}  // namespace verify_attn

using namespace ddtree;
using namespace verify_attn;

ddtree_status ddtree_verify_workspace(int batch, int heads, int nodes, size_t* bytes) {
  DDTREE_TRY(check_shape(batch, heads, nodes));
  DDTREE_TRY(check_array("bytes", bytes, alignof(size_t)));
  Grid grid;
  DDTREE_TRY(grid_for_device(nodes * heads, grid));
  *bytes = Partials::bytes(grid.spans, nodes * heads);
  return DDTREE_OK;
}

ddtree_status ddtree_verify(int batch, int heads, int nodes, float scale, const void* q,
                            const void* pool, const int32_t* kv_indptr, const int64_t* kv_indices,
                            const void* tree_keys, const uint8_t* mask, const int64_t* mask_indptr,
                            void* out, void* workspace, size_t workspace_bytes, void* stream) {
  const Problem<bf16> problem{{batch, heads, nodes, scale, static_cast<const bf16*>(q), kv_indptr,
                               kv_indices, mask, mask_indptr, static_cast<bf16*>(out)},
                              static_cast<const bf16*>(pool),
                              static_cast<const bf16*>(tree_keys)};
  return verify(problem, workspace, workspace_bytes, stream);
}

ddtree_status ddtree_verify_fp8(int batch, int heads, int nodes, float scale, float key_scale,
                                const void* q, const void* pool, const int32_t* kv_indptr,
                                const int64_t* kv_indices, const void* tree_keys,
                                const uint8_t* mask, const int64_t* mask_indptr, void* out,
                                void* workspace, size_t workspace_bytes, void* stream) {
  const Problem<fp8> problem{{batch, heads, nodes, scale, static_cast<const bf16*>(q), kv_indptr,
                              kv_indices, mask, mask_indptr, static_cast<bf16*>(out)},
                             static_cast<const fp8*>(pool),
                             static_cast<const fp8*>(tree_keys),
                             key_scale};
  return verify(problem, workspace, workspace_bytes, stream);
}
