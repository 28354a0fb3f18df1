// flash: verify_attn on tensor cores, with the tokens split among blocks. Read schedule.cuh for how
// the work is divided, pipeline.cuh for what a block does, and partials.cuh for the merge.
#include <climits>
#include <cmath>

#include "common/arguments.cuh"
#include "verify_attn/load_warp.cuh"
#include "verify_attn/score_warp.cuh"
#include "verify_attn/value_warp.cuh"

namespace verify_attn {
namespace {

// Blocks that read the same keys are neighbours in the grid, and so meet them in L2.
__global__ void __launch_bounds__(kBlockThreads, 1)
    flash_kernel(const __grid_constant__ Problem problem, Partials partials, Grid grid) {
  extern __shared__ Shared shared[];
  // Through a shuffle, the compiler knows that a warp takes its branch whole.
  const unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  const int span = blockIdx.y, first_row = blockIdx.x * grid.group_rows;
  const Rows rows{first_row, min(first_row + grid.group_rows, problem.rows())};

  ptx::allow_next_kernel();
  const Schedule schedule(problem, grid.spans);
  if (warp < kScoreWarps) {
    schedule.for_each_segment(
        span, [&](Segment segment) { score_keys(problem, segment, rows, *shared, warp, lane); });
  } else if (warp == kLoadWarp) {
    schedule.for_each_segment(span,
                              [&](Segment segment) { load_keys(problem, segment, *shared, lane); });
  } else {
    schedule.for_each_segment(span, [&](Segment segment) {
      sum_values(problem, partials, span, segment, rows, *shared, warp - kLoadWarp - 1, lane);
    });
  }
}

cudaError_t launch_flash(const Problem& problem, Partials partials, Grid grid,
                         cudaStream_t stream) {
  const cudaError_t error = cudaFuncSetAttribute(
      flash_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
  if (error != cudaSuccess) return error;
  flash_kernel<<<dim3(grid.row_groups, grid.spans), kBlockThreads, sizeof(Shared), stream>>>(
      problem, partials, grid);
  return cudaGetLastError();
}

cudaError_t launch_merge(const Problem& problem, Partials partials, Grid grid,
                         cudaStream_t stream) {
  const int cuts = Schedule::max_cuts(problem.batch, grid.spans);
  if (cuts == 0) return cudaSuccess;

  // It may start early only if it was compiled with the instruction that waits.
  cudaFuncAttributes compiled;
  const cudaError_t error = cudaFuncGetAttributes(&compiled, merge_kernel);
  if (error != cudaSuccess) return error;
  cudaLaunchAttribute early_start = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early_start.val.programmaticStreamSerializationAllowed = 1;

  cudaLaunchConfig_t launch = {};
  launch.blockDim = merge_block(grid.spans, problem.batch);
  launch.gridDim = dim3(problem.rows(), kQuads / launch.blockDim.x, cuts);
  launch.dynamicSmemBytes = launch.blockDim.x * launch.blockDim.y * sizeof(Part);
  launch.stream = stream;
  launch.attrs = &early_start;
  launch.numAttrs = compiled.ptxVersion >= 90;
  return cudaLaunchKernelEx(&launch, merge_kernel, problem, partials, grid.spans);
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
  DDTREE_TRY(check_shape(batch, heads, nodes));
  if (!std::isfinite(scale)) return fail(DDTREE_BAD_SCALE, "scale is %f; it must be finite", scale);
  if (batch == 0) return DDTREE_OK;
  DDTREE_TRY(check_array("q", q, 16));
  DDTREE_TRY(check_alignment("pool", pool, 16));
  DDTREE_TRY(check_array("kv_indptr", kv_indptr, alignof(int32_t)));
  DDTREE_TRY(check_alignment("kv_indices", kv_indices, alignof(int64_t)));
  DDTREE_TRY(check_array("tree_keys", tree_keys, 16));
  DDTREE_TRY(check_array("mask", mask, 1));
  DDTREE_TRY(check_alignment("mask_indptr", mask_indptr, alignof(int64_t)));
  DDTREE_TRY(check_array("out", out, 16));
  DDTREE_TRY(check_array("workspace", workspace, 16));

  const Problem problem{batch,
                        heads,
                        nodes,
                        scale,
                        static_cast<const bf16*>(q),
                        static_cast<const bf16*>(pool),
                        kv_indptr,
                        kv_indices,
                        static_cast<const bf16*>(tree_keys),
                        mask,
                        mask_indptr,
                        static_cast<bf16*>(out)};
  Grid grid;
  DDTREE_TRY(grid_for_device(problem.rows(), grid));
  if (const size_t needed = Partials::bytes(grid.spans, problem.rows()); workspace_bytes < needed) {
    return fail(DDTREE_SMALL_WORKSPACE, "workspace_bytes is %zu; this shape needs %zu",
                workspace_bytes, needed);
  }

  const Partials partials(workspace, grid.spans, problem.rows());
  const auto queue = static_cast<cudaStream_t>(stream);
  DDTREE_TRY(check_cuda(launch_flash(problem, partials, grid, queue)));
  return check_cuda(launch_merge(problem, partials, grid, queue));
}
