#include "verify_attn/flash_kernel.cuh"

namespace verify_attn {

template Launch<bf16> launch_flash<wide::Block<bf16>>;

}  // namespace verify_attn
