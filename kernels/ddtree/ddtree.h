/* One step of speculative decoding with a draft tree: build it, attend over it, accept a path.
 *
 * Every array is contiguous, row-major and in the current device's memory. A call only queues work
 * on `stream` (a cudaStream_t): it never allocates, synchronises or reads device data on the host,
 * so all three can be captured in one CUDA graph and replayed as the data changes.
 *
 * Sizes and pointers are checked before anything is queued. The arrays' contents are not. */
#ifndef DDTREE_H
#define DDTREE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  DDTREE_MAX_BUDGET = 1024,      /* nodes in a tree, beside its root */
  DDTREE_MAX_VERIFY_NODES = 256, /* nodes that ddtree_verify attends over, with the root */
  DDTREE_KEY_DIM = 576,
  DDTREE_VALUE_DIM = 512
};

typedef enum {
  DDTREE_OK = 0,
  DDTREE_BAD_SIZE = 1,
  DDTREE_NULL_POINTER = 2,
  DDTREE_MISALIGNED = 3,
  DDTREE_SMALL_WORKSPACE = 4,
  DDTREE_BAD_SCALE = 5,
  DDTREE_CUDA_ERROR = 6
} ddtree_status;

/* Why this thread's last failed call failed, naming the argument. Valid until its next failure. */
const char* ddtree_last_error(void);

/* Builds each request's tree: the root, then the `budget` likeliest paths of ranks.
 *
 * A path's score is the sum of its log-probabilities, added from the root down in float64. Ties go
 * to the lexicographically smaller path, and a path that scores -inf is never a node. With
 * N = budget + 1, the nodes from counts[b] to N are padding: token -1, depth 0, parent -1, and
 * visible only to themselves. */
ddtree_status ddtree_build(
    int batch, int depth, int width, int budget,
    const int32_t* draft_tokens, /* [batch, depth, width], likeliest first */
    const float* draft_logprobs, /* [batch, depth, width], falling, at most 0, no NaN */
    const int32_t* root_tokens,  /* [batch], or NULL to give every root the token -1 */
    int32_t* counts,             /* [batch], with the root */
    int32_t* tokens,             /* [batch, N] */
    int32_t* depths,             /* [batch, N] */
    int32_t* parents,            /* [batch, N], -1 for the root */
    uint8_t* visibility,         /* [batch, N, N], 1 at [i, j] when j is i or an ancestor of i */
    void* stream);

/* The workspace that ddtree_verify needs on the current device, whatever the prefixes' lengths. */
ddtree_status ddtree_verify_workspace(int batch, int heads, int nodes, size_t* bytes);

/* Latent attention of every node over its request's prefix and the nodes that the mask shows it.
 *
 * q, pool, tree_keys and out are bfloat16; they and the workspace are aligned to 16 bytes. A value
 * is the first 512 elements of its key. Slots that kv_indices does not name are never read; tree
 * keys must be finite even where they are masked. A node that sees nothing gets zeros.
 *
 * With mask_indptr, request b's mask is SGLang's: [nodes, S + nodes] from mask[mask_indptr[b]], its
 * first S columns ignored. With NULL, mask is ddtree_build's visibility. */
ddtree_status ddtree_verify(
    int batch, int heads, int nodes, float scale, const void* q, /* [batch * nodes, heads, 576] */
    const void* pool,           /* [slots, 576]; may be NULL while every prefix is empty */
    const int32_t* kv_indptr,   /* [batch + 1]; request b's prefix has S = [b + 1] - [b] tokens */
    const int64_t* kv_indices,  /* each prefix token's slot; may be NULL like pool */
    const void* tree_keys,      /* [batch * nodes, 576] */
    const uint8_t* mask,        /* nonzero is visible */
    const int64_t* mask_indptr, /* [batch], or NULL */
    void* out,                  /* [batch * nodes, heads, 512] */
    void* workspace,            /* any contents; one call at a time may use it */
    size_t workspace_bytes, void* stream);

/* ddtree_verify for an fp8 cache, with the same workspace.
 *
 * pool and tree_keys are e4m3, a byte an element, and a key is key_scale times what is stored. q
 * and out are bfloat16. The products are taken in float16, so each |q * scale * key_scale| must be
 * below 2,000; a row with a larger one may come out as NaN. */
ddtree_status ddtree_verify_fp8(int batch, int heads, int nodes, float scale, float key_scale,
                                const void* q, const void* pool, const int32_t* kv_indptr,
                                const int64_t* kv_indices, const void* tree_keys,
                                const uint8_t* mask, const int64_t* mask_indptr, void* out,
                                void* workspace, size_t workspace_bytes, void* stream);

/* Walks from the root to the child whose token is the target's, for as long as there is one.
 *
 * Of two such children the first wins. A node whose parent does not precede it is nobody's child.
 */
ddtree_status ddtree_accept(
    int batch, int nodes, const int32_t* tokens, /* [batch, nodes] */
    const int32_t* parents,                      /* [batch, nodes] */
    const int32_t* target_tokens, /* [batch, nodes], the large model's choice after each node */
    int32_t* paths,               /* [batch, nodes], node numbers from the root's 0, then -1 */
    int32_t* lengths,             /* [batch], with the root */
    int32_t* bonus_tokens,        /* [batch], the target token of the path's last node */
    void* stream);

#ifdef __cplusplus
}
#endif

#endif
