// Sixteen rows of keys or queries in shared memory, and how they get there.
#pragma once

#include <algorithm>

#include "common/ptx.cuh"
#include "verify_attn/schedule.cuh"

namespace verify_attn {

// A row's elements come in strips, each as wide as an mma, and are shared among warps in slices. A
// slice has a quarter of the value's strips, and then one of the four that follow the value.
constexpr int kStripColumns = 16;
constexpr int kSlices = 4;
constexpr int kValueStrips = kValueDim / kStripColumns / kSlices;
constexpr int kKeyStrips = kValueStrips + 1;
static_assert(kSlices * kKeyStrips * kStripColumns == kKeyDim);

// Rows move in chunks of 16 bytes. Eight make a cache line, and cover all 32 banks.
constexpr int kLineChunks = 8, kLineBytes = 128;

// A warp copies four rows at once, with eight lanes to each. This is the lane's, in the i-th four.
__device__ inline unsigned row_to_copy(unsigned i, unsigned lane) {
  return i * (32 / kLineChunks) + lane / kLineChunks;
}
constexpr int kCopiesPerTile = kTileTokens * kLineChunks / 32;

// Places in a tile are addresses in shared memory, as PTX takes them. All rows' values come first,
// and then the rest of each row.
template <typename Element>
struct alignas(kLineBytes) Tile {
  // Starts this lane's part of the copy of a row.
  __device__ void copy(unsigned row, const Element* from, unsigned lane, bool wanted) {
    const unsigned chunk = lane % kLineChunks;
#pragma unroll
    for (int line = 0; line <= kValueLines; ++line) {
      ptx::copy_async(ptx::shared_address(this) + place(row, line, chunk),
                      reinterpret_cast<const uint4*>(from) + chunk + line * kLineChunks,
                      wanted && (line < kValueLines || chunk < kRestChunks));
    }
  }

  // Writes zeros where copy() would write.
  __device__ void clear(unsigned row, unsigned lane) {
    static_assert(kRestChunks == kLineChunks);
#pragma unroll
    for (int line = 0; line <= kValueLines; ++line)
      *reinterpret_cast<uint4*>(bytes + place(row, line, lane % kLineChunks)) = {};
  }

  // A chunk of a row's strip. In bf16 a strip has two halves, and in fp8 there is only half 0.
  __device__ uint32_t at(unsigned row, unsigned slice, int strip, unsigned half) const {
    return locate(ptx::shared_address(this), row, slice, strip, half);
  }

  // ldmatrix reads the same chunk of eight rows, which the XOR puts in different banks. Padding the
  // rows would too, but a copy that straddles two lines of shared memory asks L2 for its data
  // twice.
  __host__ __device__ static uint32_t place(unsigned row, unsigned line, unsigned chunk) {
    if (line < kValueLines) return row * kValueBytes + line * kLineBytes + (chunk ^ row % 8) * 16;
    const unsigned swizzle = row / (kLineChunks / kRestChunks) % kRestChunks;
    return kTileTokens * kValueBytes + (row * kRestChunks + (chunk ^ swizzle)) * 16;
  }

  // Written so that the strips of a slice share all but one instruction.
  __host__ __device__ static uint32_t locate(uint32_t tile, unsigned row, unsigned slice, int strip,
                                             unsigned half) {
    if (strip == kValueStrips) return tile + place(row, kValueLines, slice * kStripChunks + half);
    const int chunk = strip * kStripChunks;
    return ((tile + place(row, 0, half)) ^ chunk % kLineChunks * 16) +
           chunk / kLineChunks * kLineBytes + slice * (kValueBytes / kSlices);
  }

  static constexpr int kValueBytes = kValueDim * sizeof(Element);
  static constexpr int kValueLines = kValueBytes / kLineBytes;
  static constexpr int kStripChunks = kStripColumns * sizeof(Element) / 16;
  static constexpr int kRestChunks = kSlices * kStripChunks;

  char bytes[kTileTokens * kKeyDim * sizeof(Element)];
};

// How many tiles a block can keep beside its other bytes of shared memory, up to `most`.
template <typename Key>
constexpr int tiles_beside(size_t bytes, int most) {
  return std::min<int>(most, (kMaxSharedBytes - bytes) / sizeof(Tile<Key>));
}

}  // namespace verify_attn
