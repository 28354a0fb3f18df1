// verify_attn: latent attention of a draft tree's nodes. ddtree/ddtree.h gives shapes and layouts.
//
//   out[node, head] = softmax(scale * q[node, head] . keys, over what the node sees) . values
//
// Every head reads the same keys, so a request is one matrix of rows = nodes * heads queries
// against one sequence of tokens: here the tree's nodes, then the prefix.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "ddtree/ddtree.h"

namespace verify_attn {

using bf16 = __nv_bfloat16;
using fp8 = __nv_fp8_e4m3;

constexpr int kKeyDim = DDTREE_KEY_DIM;
constexpr int kValueDim = DDTREE_VALUE_DIM;

// sm_120's limit for a block, and the smallest of the cards that these kernels run on.
constexpr size_t kMaxSharedBytes = 101376;

// All of a problem but its keys. The pointers are the host's for reference(), and the device's for
// the kernels.
struct Requests {
  int batch, heads, nodes;
  float scale;
  const bf16* q;
  const int32_t* kv_indptr;
  const int64_t* kv_indices;
  const uint8_t* mask;
  const int64_t* mask_indptr;
  bf16* out;

  __host__ __device__ int rows() const { return nodes * heads; }

  __host__ __device__ int prefix(int request) const {
    return kv_indptr[request + 1] - kv_indptr[request];
  }

  __host__ __device__ int tokens(int request) const { return nodes + prefix(request); }

  __host__ __device__ const bf16* query(int request, int row) const {
    return q + (int64_t{request} * rows() + row) * kKeyDim;
  }

  __host__ __device__ bf16* output(int request, int row) const {
    return out + (int64_t{request} * rows() + row) * kValueDim;
  }

  // For each node of the tree, whether this row sees it.
  __host__ __device__ const uint8_t* tree_mask(int request, int row) const {
    const int64_t node = unsigned(row) / heads;
    if (!mask_indptr) return mask + (int64_t{request} * nodes + node) * nodes;
    return mask + mask_indptr[request] + node * tokens(request) + prefix(request);
  }

  __host__ __device__ bool sees(int request, int row, int token) const {
    return token >= nodes || tree_mask(request, row)[token];
  }
};

// Key is bf16 or fp8. A key is key_scale times what is stored.
template <typename Key>
struct Problem : Requests {
  const Key* pool;
  const Key* tree_keys;
  float key_scale = 1;

  __host__ __device__ const Key* key(int request, int token) const {
    if (token < nodes) return tree_keys + (int64_t{request} * nodes + token) * kKeyDim;
    return pool + kv_indices[kv_indptr[request] + (token - nodes)] * kKeyDim;
  }
};

// One row of the output, kValueDim floats, computed on the CPU in float64.
template <typename Key>
void reference(const Problem<Key>& problem, int request, int row, float* out);

// The baseline keeps a row's scores in shared memory, which bounds a request's tokens.
constexpr int kNaiveMaxTokens = 24 * 1024;
template <typename Key>
cudaError_t naive(const Problem<Key>& problem, int longest_prefix, cudaStream_t stream);

}  // namespace verify_attn
