// Argument checks for the C interface, and the message behind ddtree_last_error().
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>

#include "ddtree/ddtree.h"

namespace ddtree {

inline thread_local char last_error[256] = "";

template <typename... Values>
ddtree_status fail(ddtree_status status, const char* format, Values... values) {
  std::snprintf(last_error, sizeof last_error, format, values...);
  return status;
}

inline ddtree_status check_range(const char* name, int64_t value, int64_t least, int64_t most) {
  if (least <= value && value <= most) return DDTREE_OK;
  return fail(DDTREE_BAD_SIZE, "%s is %lld; it must be from %lld to %lld", name, (long long)value,
              (long long)least, (long long)most);
}

inline ddtree_status check_alignment(const char* name, const void* pointer, size_t alignment) {
  if (reinterpret_cast<uintptr_t>(pointer) % alignment == 0) return DDTREE_OK;
  return fail(DDTREE_MISALIGNED, "%s must be aligned to %zu bytes", name, alignment);
}

inline ddtree_status check_array(const char* name, const void* pointer, size_t alignment) {
  if (!pointer) return fail(DDTREE_NULL_POINTER, "%s is NULL", name);
  return check_alignment(name, pointer, alignment);
}

inline ddtree_status check_cuda(cudaError_t error) {
  if (error == cudaSuccess) return DDTREE_OK;
  cudaGetLastError();  // reported here, so that the next launch is not blamed for it
  return fail(DDTREE_CUDA_ERROR, "CUDA: %s", cudaGetErrorString(error));
}

}  // namespace ddtree

#define DDTREE_TRY(check)                                                   \
  do {                                                                      \
    if (ddtree_status status = (check); status != DDTREE_OK) return status; \
  } while (false)
