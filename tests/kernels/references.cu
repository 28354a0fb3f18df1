// The CPU references under C names, for ctypes.
#include "tree_accept/problem.cuh"
#include "tree_build/problem.cuh"
#include "verify_attn/problem.cuh"

extern "C" {

void reference_build(int batch, int depth, int width, int budget, const int32_t* draft_tokens,
                     const float* draft_logprobs, const int32_t* root_tokens, int32_t* counts,
                     int32_t* tokens, int32_t* depths, int32_t* parents, uint8_t* visibility) {
  tree_build::reference({batch, depth, width, budget, draft_tokens, draft_logprobs, root_tokens,
                         counts, tokens, depths, parents, visibility});
}

void reference_verify(int batch, int heads, int nodes, float scale, const __nv_bfloat16* q,
                      const __nv_bfloat16* pool, const int32_t* kv_indptr,
                      const int64_t* kv_indices, const __nv_bfloat16* tree_keys,
                      const uint8_t* mask, const int64_t* mask_indptr, float* out) {
  const verify_attn::Problem<__nv_bfloat16> problem{
      {batch, heads, nodes, scale, q, kv_indptr, kv_indices, mask, mask_indptr}, pool, tree_keys};
  for (int row = 0; row < batch * problem.rows(); ++row) {
    verify_attn::reference(problem, row / problem.rows(), row % problem.rows(),
                           out + row * DDTREE_VALUE_DIM);
  }
}

void reference_accept(int batch, int nodes, const int32_t* tokens, const int32_t* parents,
                      const int32_t* target_tokens, int32_t* paths, int32_t* lengths,
                      int32_t* bonus_tokens) {
  tree_accept::reference(
      {batch, nodes, tokens, parents, target_tokens, paths, lengths, bonus_tokens});
}
}
