// The PTX that the kernels need and CUDA C++ does not spell. All of it runs on sm_80 and later.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "These kernels need bfloat16 tensor cores: build for sm_80 or later."
#endif

namespace ptx {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts a 16-byte copy that bypasses registers and L1, if it is `wanted`. An `if` around the call
// would be a branch, across which the compiler does not interleave other work.
__device__ inline void copy_async(uint32_t shared, const void* global, bool wanted) {
  asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16;}"
               :
               : "r"(shared), "l"(global), "r"(int{wanted})
               : "memory");
}

// Closes a group of this thread's copies.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;"); }

// Waits for all but this thread's latest kPending groups.
template <int kPending>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

__device__ inline void prefetch_to_l2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

// __syncthreads() for warps that reach the barrier from different branches.
__device__ inline void block_barrier() { asm volatile("barrier.sync 0;" ::: "memory"); }

// A barrier for kThreads of the block. kNumber, from 1 to 15, tells such barriers apart.
template <int kNumber, int kThreads>
__device__ void group_barrier() {
  asm volatile("bar.sync %0, %1;" ::"n"(kNumber), "n"(kThreads) : "memory");
}

// Loads 8 x 8 matrices of 16-bit elements: two into a uint2, or four into a uint4. Lane i gives the
// address of row i % 8 of matrix i / 8, and gets elements 2 * (i % 4) and the next of row i / 4.
__device__ inline void load_matrices(uint2& m, uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(m.x), "=r"(m.y)
               : "r"(row)
               : "memory");
}

__device__ inline void load_matrices(uint4& m, uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(row)
               : "memory");
}

__device__ inline void load_transposed(uint2& m, uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(m.x), "=r"(m.y)
               : "r"(row)
               : "memory");
}

__device__ inline void load_transposed(uint4& m, uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(row)
               : "memory");
}

// c[16 x 8] += a[16 x 16] * b[16 x 8], in bfloat16 or float16 with fp32 sums. With g = lane / 4 and
// t = 2 * (lane % 4), a lane holds pairs of neighbours:
//   a: x = a[g][t..], y = a[g + 8][t..], z = a[g][t + 8..], w = a[g + 8][t + 8..]
//   b: x = b[t..][g], y = b[t + 8..][g]
//   c: x, y = c[g][t..] and z, w = c[g + 8][t..]
template <typename Number>
__device__ void mma(float4& c, uint4 a, uint2 b) {
  if constexpr (std::is_same_v<Number, __half>) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  }
}

__device__ inline float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Two bfloat16 or float16 in a register.
template <typename Number>
__device__ uint32_t pack(float low, float high) {
  uint32_t pair;
  if constexpr (std::is_same_v<Number, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <typename Number>
__device__ float2 unpack(uint32_t pair) {
  if constexpr (std::is_same_v<Number, __half>) {
    return __half22float2(reinterpret_cast<const __half2&>(pair));
  } else {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u)};
  }
}

// Programmatic dependent launch (sm_90 and later) lets the next kernel in the stream start early;
// it calls await_previous_kernel() before it reads this one's results.
__device__ inline void allow_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace ptx
