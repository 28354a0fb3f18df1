#include "verify_attn/flash.cuh"

namespace verify_attn {

template <typename Quads>
cudaError_t launch_merge(const Requests& problem, float key_scale, Partials partials, Grid grid,
                         cudaStream_t stream) {
  const int cuts = Schedule::max_cuts(problem.batch, grid.spans);
  if (cuts == 0) return cudaSuccess;

  // It may start early only if it was compiled with the instruction that waits.
  cudaFuncAttributes compiled;
  const cudaError_t error = cudaFuncGetAttributes(&compiled, merge_kernel<Quads>);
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
  return cudaLaunchKernelEx(&launch, merge_kernel<Quads>, problem, partials, grid.spans, key_scale);
}

using Merge = cudaError_t(const Requests&, float, Partials, Grid, cudaStream_t);
template Merge launch_merge<narrow::Quads<bf16>>;
template Merge launch_merge<narrow::Quads<fp8>>;
template Merge launch_merge<wide::Quads<bf16>>;
template Merge launch_merge<wide::Quads<fp8>>;

}  // namespace verify_attn
