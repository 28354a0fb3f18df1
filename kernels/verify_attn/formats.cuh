// All that flash does differently for keys in bf16 and in fp8: how a strip of a tile becomes an
// operand of ptx::mma.
#pragma once

#include <cfloat>
#include <cmath>

#include "verify_attn/tile.cuh"

namespace verify_attn {

// What a strip of 16 x 16 is to ptx::mma: one operand a, or two operands b, (x, y) and (z, w). The
// two differ only by the order of y and z.
enum class Operand { kA, kB };

template <typename Key>
struct Format;

template <>
struct Format<bf16> {
  using Number = bf16;  // of the products
  using Strip = uint4;  // a lane's share, as stored

  // The weight of a row's highest score is 2 to this power.
  static constexpr float kWeightExponent = 0;

  // A row's peak moves only when a score passes it by this many powers of two, which spares most
  // tiles a row maximum and a rescaling. More slack would cost accuracy: the weight at the peak is
  // exact, and all others are rounded.
  static constexpr float kPeakSlack = 2;

  // What q is multiplied by as it is loaded, given what the scores are to be multiplied by.
  __device__ static float query_factor(float) { return 1; }

  // Eight rows of q as operand b, and sixteen as operand a.
  __device__ static uint2 query_as_b(const Tile<bf16>& q, unsigned first_row, unsigned slice,
                                     int strip, unsigned lane, float) {
    uint2 operand;
    ptx::load_matrices(operand, q.at(first_row + lane % 8, slice, strip, lane / 8 % 2));
    return operand;
  }

  __device__ static uint4 query_as_a(const Tile<bf16>& q, unsigned slice, int strip, unsigned lane,
                                     float) {
    return load_keys<Operand::kA>(q, slice, strip, lane);
  }

  template <Operand kAs>
  __device__ static Strip load_keys(const Tile<bf16>& tile, unsigned slice, int strip,
                                    unsigned lane) {
    Strip loaded;
    ptx::load_matrices(loaded, address(tile, slice, strip, lane, kAs == Operand::kA));
    return loaded;
  }

  template <Operand kAs>
  __device__ static Strip load_values(const Tile<bf16>& tile, unsigned slice, int strip,
                                      unsigned lane) {
    Strip loaded;
    ptx::load_transposed(loaded, address(tile, slice, strip, lane, kAs == Operand::kB));
    return loaded;
  }

  // The operands that those make.
  template <Operand>
  __device__ static uint4 keys(Strip loaded) {
    return loaded;
  }
  template <Operand>
  __device__ static uint4 values(Strip loaded) {
    return loaded;
  }

  // Which of a strip's columns values() puts in place g + 8 * half.
  __host__ __device__ static constexpr unsigned value_column(unsigned g, int half) {
    return g + 8 * half;
  }

 private:
  // The four matrices are taken down the tokens first, or else across the columns.
  __device__ static uint32_t address(const Tile<bf16>& tile, unsigned slice, int strip,
                                     unsigned lane, bool down_first) {
    if (down_first) return tile.at(lane % 16, slice, strip, lane / 16);
    return tile.at(lane / 16 * 8 + lane % 8, slice, strip, lane / 8 % 2);
  }
};

// fp8 is widened in registers, which halves the traffic in shared memory too. float16 holds each
// e4m3 exactly, and takes one instruction for two where bfloat16 would take four. Its range is
// narrow, so q and the weights are moved to the middle of it by powers of two.
template <>
struct Format<fp8> {
  using Number = __half;
  using Strip = uint2;

  static constexpr float kWeightExponent = 8;
  static constexpr float kPeakSlack = 7;  // its weights have three more bits, and end below 2^16

  __device__ static float query_factor(float scale) {
    constexpr uint32_t kExponentBits = 0x7f800000;
    return 16 * fmaxf(__uint_as_float(__float_as_uint(scale) & kExponentBits), FLT_MIN);
  }

  // ldmatrix gives a lane four neighbouring bytes of a key, so it takes the same four columns of q.
  __device__ static uint2 query_as_b(const Tile<bf16>& q, unsigned first_row, unsigned slice,
                                     int strip, unsigned lane, float factor) {
    const uint32_t chunk = q.locate(0, first_row + lane / 4, slice, strip, lane / 2 % 2);
    const uint2 pairs = reinterpret_cast<const uint2*>(q.bytes + chunk)[lane % 2];
    const float2 low = ptx::unpack<bf16>(pairs.x), high = ptx::unpack<bf16>(pairs.y);
    return {ptx::pack<Number>(low.x * factor, low.y * factor),
            ptx::pack<Number>(high.x * factor, high.y * factor)};
  }

  __device__ static uint4 query_as_a(const Tile<bf16>& q, unsigned slice, int strip, unsigned lane,
                                     float factor) {
    const uint2 upper = query_as_b(q, 0, slice, strip, lane, factor);
    const uint2 lower = query_as_b(q, 8, slice, strip, lane, factor);
    return in_order<Operand::kA>(upper, lower);
  }

  template <Operand>
  __device__ static Strip load_keys(const Tile<fp8>& tile, unsigned slice, int strip,
                                    unsigned lane) {
    Strip loaded;
    ptx::load_matrices(loaded, tile.at(lane % 16, slice, strip, 0));
    return loaded;
  }

  template <Operand>
  __device__ static Strip load_values(const Tile<fp8>& tile, unsigned slice, int strip,
                                      unsigned lane) {
    Strip loaded;
    ptx::load_transposed(loaded, tile.at(lane % 16, slice, strip, 0));
    return loaded;
  }

  template <Operand kAs>
  __device__ static uint4 keys(Strip loaded) {
    return in_order<kAs>(widen(loaded.x), widen(loaded.y));
  }

  // ldmatrix transposes pairs of bytes, so a register comes with two columns of one token and then
  // of the next. The operand wants two tokens of each column.
  template <Operand kAs>
  __device__ static uint4 values(Strip loaded) {
    constexpr uint32_t kByColumn = 0x3120;
    const uint2 early = widen(__byte_perm(loaded.x, 0, kByColumn));
    const uint2 late = widen(__byte_perm(loaded.y, 0, kByColumn));
    return in_order<kAs>({early.x, late.x}, {early.y, late.y});
  }

  __host__ __device__ static constexpr unsigned value_column(unsigned g, int half) {
    return 2 * g + half;
  }

 private:
  template <Operand kAs>
  __device__ static uint4 in_order(uint2 first_b, uint2 second_b) {
    if (kAs == Operand::kA) return {first_b.x, second_b.x, first_b.y, second_b.y};
    return {first_b.x, first_b.y, second_b.x, second_b.y};
  }

  // Volatile, so that it is done where it is written, and not just before the mma that waits for
  // it.
  __device__ static uint2 widen(uint32_t bytes) {
    uint2 pairs;
#if __CUDA_ARCH__ >= 890
    asm volatile(
        "{.reg .b16 low, high; mov.b32 {low, high}, %2;"
        " cvt.rn.f16x2.e4m3x2 %0, low; cvt.rn.f16x2.e4m3x2 %1, high;}"
        : "=r"(pairs.x), "=r"(pairs.y)
        : "r"(bytes));
#else
    // With its exponent and mantissa in float16's places, an e4m3 is 256 times too small. Its NaN
    // becomes 480.
    const auto from_high_bytes = [](uint32_t spread) {
      const uint32_t bits = (spread & 0x80008000) | (spread & 0x7f007f00) >> 1;
      const __half2 pair = reinterpret_cast<const __half2&>(bits) * __float2half2_rn(256);
      return reinterpret_cast<const uint32_t&>(pair);
    };
    pairs = {from_high_bytes(__byte_perm(bytes, 0, 0x1404)),
             from_high_bytes(__byte_perm(bytes, 0, 0x3424))};
#endif
    return pairs;
  }
};

// Together these turn q . what is stored into a score, in powers of two.
template <typename Key>
struct Scales {
  float of_query, of_score;

  __device__ explicit Scales(const Problem<Key>& problem) {
    const float both = problem.scale * problem.key_scale * static_cast<float>(M_LOG2E);
    of_query = Format<Key>::query_factor(both);
    of_score = both * __frcp_rn(of_query);
  }
};

}  // namespace verify_attn
