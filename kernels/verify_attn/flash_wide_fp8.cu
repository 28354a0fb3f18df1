#include "verify_attn/flash_kernel.cuh"

namespace verify_attn {

template Launch<fp8> launch_flash<wide::Block<fp8>>;

}  // namespace verify_attn
