// Sixteen rows of keys or queries in shared memory, and how they get there and into registers.
#pragma once

#include "common/ptx.cuh"
#include "verify_attn/schedule.cuh"

namespace verify_attn {

// Rows move in chunks of 16 bytes.
constexpr int kKeyChunks = kKeyDim * sizeof(bf16) / sizeof(uint4);

class alignas(128) Tile {
 public:
  // Starts a warp's copy of the first `rows` rows, each from address_of(row). The rest get zeros.
  template <typename AddressOf>
  __device__ void copy(int rows, unsigned lane, AddressOf address_of) {
#pragma unroll
    for (int first = 0; first < kTileTokens; first += 32 / kLineChunks) {
      const int row = first + lane / kLineChunks;
      const uint4* from = reinterpret_cast<const uint4*>(address_of(row)) + lane % kLineChunks;
      uint4* to = &lines_[row][0][swizzle(row, lane % kLineChunks)];
#pragma unroll
      for (int i = 0; i < kKeyChunks; i += kLineChunks)
        ptx::copy_async(to + i, from + i, row < rows);
    }
  }

  // The address, for ldmatrix, of one half of a row's k-th 16 elements.
  __device__ const uint4* at(unsigned row, unsigned k, unsigned half) const {
    return &lines_[row][k / 4][swizzle(row, k % 4 * 2 + half)];
  }

 private:
  static constexpr int kLineChunks = 8;  // 128 bytes: a cache line, and all 32 banks
  static_assert(kKeyChunks % kLineChunks == 0);

  // ldmatrix reads the same chunk of eight rows, which this puts in different banks. Padding the
  // rows would too, but a copy that straddles two lines of shared memory asks L2 for its data
  // twice.
  __device__ static unsigned swizzle(unsigned row, unsigned chunk) {
    return chunk ^ row % kLineChunks;
  }

  uint4 lines_[kTileTokens][kKeyChunks / kLineChunks][kLineChunks];
};

}  // namespace verify_attn
