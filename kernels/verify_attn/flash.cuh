// flash has a kernel for each kind of block and format of keys. They take seconds to compile, so
// they are spread over the files flash_*.cu, and an edit waits only for the slowest.
#pragma once

#include "verify_attn/narrow/block.cuh"
#include "verify_attn/wide/block.cuh"

namespace verify_attn {

// Whether tuning.cuh leaves any group of rows to this kind of block. If not, it has no kernel.
template <typename Block>
constexpr bool kIsUsed = false;

template <typename Key, int kBands>
constexpr bool kIsUsed<narrow::Block<Key, kBands>> =
    kBands * narrow::kBandRows <= kNarrowRows<Key> && (kBands - 1) * narrow::kBandRows < kBlockRows;

template <typename Key>
constexpr bool kIsUsed<wide::Block<Key>> = kNarrowRows<Key> < kBlockRows;

// Defined in flash_kernel.cuh.
template <typename Block, typename Key>
cudaError_t launch_flash(const Problem<Key>& problem, Partials partials, Grid grid,
                         cudaStream_t stream);

// Defined in flash_merge.cu.
template <typename Quads>
cudaError_t launch_merge(const Requests& problem, float key_scale, Partials partials, Grid grid,
                         cudaStream_t stream);

}  // namespace verify_attn
