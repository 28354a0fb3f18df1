#include "verify_attn/flash_kernel.cuh"

namespace verify_attn {

template Launch<bf16> launch_flash<narrow::Block<bf16, 4>>;
template Launch<fp8> launch_flash<narrow::Block<fp8, 4>>;

}  // namespace verify_attn
