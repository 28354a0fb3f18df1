// The constants whose best values depend on the card. The defaults were measured on an H100;
// `gpubench tune verify_attn` searches them on yours.
#pragma once

#include <type_traits>

#include "verify_attn/problem.cuh"

// The most rows of q that a block takes. With fewer, more blocks read the same keys.
#ifndef FLASH_BLOCK_ROWS
#define FLASH_BLOCK_ROWS 48
#endif

// A block of up to this many rows is a narrow one, and any other a wide one.
#ifndef FLASH_NARROW_ROWS
#define FLASH_NARROW_ROWS 32
#endif

// The same for fp8 keys, which a narrow block widens once for q, and a wide one three times.
#ifndef FLASH_FP8_NARROW_ROWS
#define FLASH_FP8_NARROW_ROWS 40
#endif

// The most tiles of keys that a block keeps in shared memory. It keeps fewer if these do not fit.
#ifndef FLASH_STAGES
#define FLASH_STAGES 8
#endif

// The fewest tiles that are worth a block. Each block leaves a partial result to be merged.
#ifndef FLASH_MIN_SPAN_TILES
#define FLASH_MIN_SPAN_TILES 2
#endif

namespace verify_attn {

constexpr int kBlockRows = FLASH_BLOCK_ROWS;
static_assert(8 <= kBlockRows && kBlockRows <= 48,
              "FLASH_BLOCK_ROWS must be from 8 to 48: more overflow the registers");

template <typename Key>
constexpr int kNarrowRows = std::is_same_v<Key, fp8> ? FLASH_FP8_NARROW_ROWS : FLASH_NARROW_ROWS;
static_assert(kNarrowRows<bf16> % 8 == 0 && kNarrowRows<bf16> <= 48,
              "FLASH_NARROW_ROWS must be a multiple of 8, up to 48");
static_assert(kNarrowRows<fp8> % 8 == 0 && kNarrowRows<fp8> <= 48,
              "FLASH_FP8_NARROW_ROWS must be a multiple of 8, up to 48");

constexpr int kMaxStages = FLASH_STAGES;
static_assert(kMaxStages >= 3, "FLASH_STAGES must let one tile arrive while two are read");

constexpr int kMinSpanTiles = FLASH_MIN_SPAN_TILES;
static_assert(kMinSpanTiles >= 1, "FLASH_MIN_SPAN_TILES must be at least 1");

}  // namespace verify_attn
