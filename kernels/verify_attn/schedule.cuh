// How flash divides a batch among blocks.
//
// The requests' tokens, cut into tiles, lie end to end on one line. The line is cut into equal
// spans, and a block takes one span for one group of rows:
//
//   requests  |0 0 0 0 0 0 0 0 0 0 0 0 0|  |1 1|  |2 2 2 2 2 2 2|
//   spans     |    0    |    1    |    2    |    3    |    4    |
//
// So a ragged batch is as evenly spread as a regular one. The host picks only the number of spans.
// Their length follows from kv_indptr on the device, which lets a captured graph outlive a prefix.
#pragma once

#include "verify_attn/problem.cuh"
#include "verify_attn/tuning.cuh"

namespace verify_attn {

constexpr int kTileTokens = 16;

// The gap after each request stands for the cost of starting another, in tiles.
constexpr int kRequestGap = 5;
static_assert(kRequestGap >= 1, "the gap also absorbs the rounding of a request's last tile");

template <typename Integer>
__host__ __device__ constexpr Integer ceil_div(Integer a, Integer b) {
  return (a + b - 1) / b;
}

__host__ __device__ inline int tiles_for(unsigned tokens) {
  return ceil_div<unsigned>(tokens, kTileTokens);
}

// Whether a tile has tokens of the tree or past the end, which some row may not see.
__device__ inline bool is_edge_tile(int first_token, int nodes, int tokens) {
  return first_token < nodes || first_token + kTileTokens > tokens;
}

// A row sees what its mask allows of the tree, then the whole prefix, and nothing past the end.
__device__ inline uint8_t is_seen(int token, const uint8_t* tree_mask, int nodes, int tokens) {
  return token < nodes ? tree_mask[token] : token < tokens;
}

// The launch's blocks: one for each group of rows and each span.
struct Grid {
  int row_groups, group_rows, spans;
};

// A block fills an SM, so this takes the fewest spans that keep the SMs busy in whole waves.
inline Grid choose_grid(int rows, int sm_count) {
  constexpr double kBusyEnough = 0.88;
  const int groups = ceil_div(rows, kBlockRows);
  for (int places = sm_count;; places += sm_count) {
    const int spans = places / groups;
    if (spans * groups >= kBusyEnough * places) return {groups, ceil_div(rows, groups), spans};
  }
}

// A block's rows of each request, from first to before end.
struct Rows {
  int first, end;
};

// The part of one request that lies in one span.
struct Segment {
  int request;
  int tokens;      // in the whole request
  int first_span;  // of the whole request
  int first_tile, tiles;

  __host__ __device__ int first_token(int step) const { return (first_tile + step) * kTileTokens; }
  __host__ __device__ bool is_whole() const { return tiles == tiles_for(tokens); }
};

// A request and the spans that it lies in.
struct Cut {
  int request, first_span, last_span;

  __host__ __device__ bool needs_merge() const { return first_span != last_span; }
};

class Schedule {
 public:
  __host__ __device__ Schedule(const Requests& problem, int spans)
      : problem_(problem), spans_(spans) {
    span_tiles_ = ceil_div<unsigned>(end(problem.batch - 1), spans);
    if (span_tiles_ < kMinSpanTiles) span_tiles_ = kMinSpanTiles;
  }

  __host__ __device__ int first_span(int request) const { return start(request) / span_tiles_; }
  __host__ __device__ int last_span(int request) const { return (end(request) - 1) / span_tiles_; }

  // Each request that needs a merge is cut(i) for exactly one i below this.
  __host__ __device__ static int max_cuts(int batch, int spans) {
    return batch < spans ? batch : spans - 1;
  }

  __host__ __device__ Cut cut(int i) const {
    const bool by_request = problem_.batch < spans_;  // or else by the span in which it begins
    const int request = by_request ? i : first_ending_after((i + 1) * span_tiles_);
    if (!by_request && (request == problem_.batch || first_span(request) != i)) return {};
    return {request, first_span(request), last_span(request)};
  }

  // Calls visit(Segment) for each request with tiles in the span.
#pragma nv_exec_check_disable
  template <typename Visit>
  __host__ __device__ void for_each_segment(int span, Visit visit) const {
    const int from = span * span_tiles_, to = from + span_tiles_;
    for (int request = first_ending_after(from); request < problem_.batch; ++request) {
      const int origin = start(request), limit = end(request);
      if (origin >= to) break;
      const int first = from > origin ? from : origin, last = to < limit ? to : limit;
      visit(Segment{request, problem_.tokens(request), first_span(request), first - origin,
                    last - first});
    }
  }

 private:
  __host__ __device__ int start(int request) const {
    const unsigned prefixes = problem_.kv_indptr[request] - problem_.kv_indptr[0];
    return (prefixes + request * problem_.nodes) / kTileTokens + request * kRequestGap;
  }

  __host__ __device__ int end(int request) const {
    return start(request) + tiles_for(problem_.tokens(request));
  }

  __host__ __device__ int first_ending_after(int tile) const {
    int low = 0, high = problem_.batch;
    while (low < high) {
      const int middle = (low + high) / 2;
      if (end(middle) > tile) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  const Requests& problem_;
  int spans_;
  unsigned span_tiles_;
};

}  // namespace verify_attn
