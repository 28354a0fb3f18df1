// A score warp keeps a slice of the columns of q in registers, and multiplies each tile by it.
#pragma once

#include "verify_attn/narrow/softmax.cuh"

namespace verify_attn::narrow {

template <typename Key, int kBands>
__device__ void score_keys(const Problem<Key>& problem, Segment segment, Rows rows,
                           Shared<Key, kBands>& shared, unsigned warp, unsigned lane) {
  using Keys = Format<Key>;

  // Spare rows repeat the last, and are never written out.
#pragma unroll
  for (int first = 0; first < kBands * kBandRows; first += kTileTokens) {
    const int row = row_to_copy(warp, lane);
    const bf16* query = problem.query(segment.request, min(rows.first + first + row, rows.end - 1));
    shared.start.queries[first / kTileTokens].copy(row, query, lane,
                                                   first + row < kBands * kBandRows);
  }
  ptx::commit_copies();

  const Scales<Key> scales(problem);
  OnlineSoftmax<Key, kBands> softmax(problem, segment, rows, scales.of_score, warp, lane);

  ptx::await_copies<0>();
  ptx::block_barrier();  // q has arrived
  uint2 queries[kKeyStrips][kBands];
#pragma unroll
  for (int band = 0; band < kBands; ++band) {
    const Tile<bf16>& tile = shared.start.queries[band * kBandRows / kTileTokens];
#pragma unroll
    for (int strip = 0; strip < kKeyStrips; ++strip) {
      queries[strip][band] = Keys::query_as_b(tile, band * kBandRows % kTileTokens, warp, strip,
                                              lane, scales.of_query);
    }
  }
  if (shared.kEarlyTiles < shared.kStages) ptx::block_barrier();  // q has left the stages
  ptx::block_barrier();                                           // the first tile has arrived

  typename Keys::Strip strips[kKeyStrips];
  const auto load_keys = [&](int step) {
#pragma unroll
    for (int strip = 0; strip < kKeyStrips; ++strip)
      strips[strip] = Keys::template load_keys<Operand::kA>(shared.keys(step), warp, strip, lane);
  };
  load_keys(0);

#pragma unroll 1
  for (int step = 0; step < segment.tiles; ++step) {
    softmax.weigh(shared.handoff(step + 1));  // of the tile before; at first, of nothing

    constexpr int kChains = ceil_div(3, kBands);  // enough sums at once to hide mma's latency
    float4 scores[kBands][kChains] = {};
#pragma unroll
    for (int strip = 0; strip < kKeyStrips; ++strip) {
      const uint4 keys = Keys::template keys<Operand::kA>(strips[strip]);
#pragma unroll
      for (int band = 0; band < kBands; ++band)
        ptx::mma<typename Keys::Number>(scores[band][strip % kChains], keys, queries[strip][band]);
    }
    ptx::block_barrier();  // the next tile has arrived

#pragma unroll
    for (int band = 0; band < kBands; ++band) {
#pragma unroll
      for (int chain = 1; chain < kChains; ++chain)
        scores[band][0] = scores[band][0] + scores[band][chain];
      shared.loop.scores[band][warp][lane] = scores[band][0];
    }
    score_barrier();
    softmax.fetch(shared.loop.scores);
    load_keys(step + 1);  // after the last tile this is never used, but costs less than to ask
    softmax.compare(segment.first_token(step), shared.handoff(step));
  }
  softmax.weigh(shared.handoff(segment.tiles - 1));
  softmax.finish(shared.results.softmaxes);
  ptx::block_barrier();
}

}  // namespace verify_attn::narrow
