// flash's kernel and its launch, for the files that instantiate them.
#pragma once

#include "verify_attn/flash.cuh"

namespace verify_attn {

// Blocks that read the same keys are neighbours in the grid, and so meet them in L2.
template <typename Block, typename Key>
__global__ void __launch_bounds__(Block::kThreads, 1)
    flash_kernel(const __grid_constant__ Problem<Key> problem, Partials partials, Grid grid) {
  extern __shared__ __align__(128) char memory[];
  auto& shared = *reinterpret_cast<typename Block::Memory*>(memory);
  // Through a shuffle, the compiler knows that a warp takes its branch whole.
  const unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  const int span = blockIdx.y, first_row = blockIdx.x * grid.group_rows;
  const Rows rows{first_row, min(first_row + grid.group_rows, problem.rows())};

  ptx::allow_next_kernel();
  Block::run(problem, partials, Schedule(problem, grid.spans), span, rows, shared, warp, lane);
}

template <typename Block, typename Key>
cudaError_t launch_flash(const Problem<Key>& problem, Partials partials, Grid grid,
                         cudaStream_t stream) {
  if constexpr (kIsUsed<Block>) {
    constexpr auto kernel = flash_kernel<Block, Key>;
    constexpr size_t kSharedBytes = sizeof(typename Block::Memory);
    static_assert(kSharedBytes <= kMaxSharedBytes);
    const cudaError_t error =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
    if (error != cudaSuccess) return error;
    kernel<<<dim3(grid.row_groups, grid.spans), Block::kThreads, kSharedBytes, stream>>>(
        problem, partials, grid);
    return cudaGetLastError();
  } else {
    return cudaErrorInvalidDeviceFunction;
  }
}

template <typename Key>
using Launch = cudaError_t(const Problem<Key>&, Partials, Grid, cudaStream_t);

}  // namespace verify_attn
