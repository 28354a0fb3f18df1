// A score warp keeps 16 rows of q in registers, and multiplies each tile of keys by them.
#pragma once

#include "verify_attn/wide/softmax.cuh"

namespace verify_attn::wide {

constexpr int kStrips = kSlices * kKeyStrips;

// A tile's product with q, in parts, so that other work can go between them.
template <typename Key>
class Product {
 public:
  __device__ Product(const Tile<bf16>& q, float factor, unsigned lane) : lane_(lane) {
#pragma unroll
    for (int k = 0; k < kStrips; ++k)
      queries_[k] = Keys::query_as_a(q, k / kKeyStrips, k % kKeyStrips, lane, factor);
  }

  __device__ void start(const Tile<Key>& keys) {
#pragma unroll
    for (int k = 0; k < kAhead; ++k) load(keys, k);
#pragma unroll
    for (auto& of_half : sums_) of_half[0] = of_half[1] = {};
  }

  template <int kFirst, int kEnd>
  __device__ void add(const Tile<Key>& keys) {
#pragma unroll
    for (int k = kFirst; k < kEnd; ++k) {
      const uint4 key = Keys::template keys<Operand::kB>(loaded_[k % kAhead]);
      ptx::mma<typename Keys::Number>(sums_[0][k % 2], queries_[k], {key.x, key.y});
      ptx::mma<typename Keys::Number>(sums_[1][k % 2], queries_[k], {key.z, key.w});
      if (k + kAhead < kStrips) load(keys, k + kAhead);
    }
  }

  __device__ Dots dots() const {
    const float4 early = sums_[0][0] + sums_[0][1], late = sums_[1][0] + sums_[1][1];
    return {{{early.x, early.y, late.x, late.y}, {early.z, early.w, late.z, late.w}}};
  }

 private:
  using Keys = Format<Key>;
  static constexpr int kAhead = 6;  // strips that are on their way from shared memory

  __device__ void load(const Tile<Key>& keys, int k) {
    loaded_[k % kAhead] =
        Keys::template load_keys<Operand::kB>(keys, k / kKeyStrips, k % kKeyStrips, lane_);
  }

  uint4 queries_[kStrips];
  typename Keys::Strip loaded_[kAhead];
  float4 sums_[2][2];  // two for each half of the tile, to hide mma's latency
  unsigned lane_;
};

template <typename Key>
__device__ void score_keys(const Problem<Key>& problem, Segment segment, Rows rows,
                           Shared<Key>& shared, unsigned warp, unsigned lane) {
  // Spare rows get a query of zeros, and are never written out.
  Tile<bf16>& borrowed = shared.start.queries[warp];
#pragma unroll
  for (int i = 0; i < kCopiesPerTile; ++i) {
    const unsigned row = row_to_copy(i, lane);
    const int wanted = rows.first + warp * kMmaRows + row;
    const bool exists = wanted < rows.end;
    borrowed.copy(row, problem.query(segment.request, min(wanted, rows.end - 1)), lane, exists);
    if (!exists) borrowed.clear(row, lane);
  }
  ptx::commit_copies();
  const Scales<Key> scales(problem);
  OnlineSoftmax<Key> softmax(problem, segment, rows, scales.of_score, warp, lane);
  ptx::await_copies<0>();
  __syncwarp();
  Product<Key> product(borrowed, scales.of_query, lane);

  // How many of a tile's strips come before each part of the softmax of the tile before. Other
  // values lead ptxas to other orders, which are up to a tenth slower on an H100.
  constexpr int kBeforeCompare = std::is_same_v<Key, fp8> ? 6 : 4, kBeforeWeigh = 16;

  ptx::block_barrier();  // the borrowed stage is free, and the first tile has arrived
  const Tile<Key>* keys = &shared.keys(0);
  product.start(*keys);
  product.template add<0, kBeforeCompare>(*keys);
#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    product.template add<kBeforeCompare, kBeforeWeigh>(*keys);
    softmax.weigh(shared.handoff(step + 1));  // of the tile before; at first, of nothing
    product.template add<kBeforeWeigh, kStrips>(*keys);
    ptx::block_barrier();  // the next tile has arrived

    const Dots dots = product.dots();
    // After the last tile this is never used, but costs less than to ask.
    keys = &shared.keys(step + 1);
    product.start(*keys);
    product.template add<0, kBeforeCompare>(*keys);
    softmax.compare(dots, segment.first_token(step), shared.handoff(step));
  }
  softmax.weigh(shared.handoff(segment.tiles - 1));
  softmax.finish(shared.results.softmaxes);
  ptx::block_barrier();
}

}  // namespace verify_attn::wide
