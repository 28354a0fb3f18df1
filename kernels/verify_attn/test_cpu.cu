// What needs no GPU: the reference on problems with known answers, flash's division of the work,
// its layouts, and its checks of arguments.
#include <gpubench/test.cuh>
#include <set>

#include "verify_attn/inputs.cuh"
#include "verify_attn/narrow/value_warp.cuh"
#include "verify_attn/wide/value_warp.cuh"

using namespace verify_attn;
using gpubench::expect;

static std::vector<float> value_of(const bf16* key) { return {key, key + kValueDim}; }

static void zero_scale_averages_what_is_visible(MaskLayout layout) {
  HostInputs host({1, 3, {0, 2}, layout, 0});
  const Problem<bf16> problem = host.problem();
  uint8_t* last_row = &host.mask[host.mask.size() - 3];
  last_row[0] = 1, last_row[1] = 0, last_row[2] = 1;

  std::vector<float> mean(kValueDim);
  for (const bf16* key : {&host.tree_keys[3 * kKeyDim], &host.tree_keys[5 * kKeyDim]}) {
    for (int i = 0; i < kValueDim; ++i) mean[i] += float(key[i]) / 4;
  }
  for (int64_t slot : host.kv_indices) {
    for (int i = 0; i < kValueDim; ++i) mean[i] += float(problem.pool[slot * kKeyDim + i]) / 4;
  }
  gpubench::expect_close(host.expected(5), mean, 1e-6);
}

// Every tile lies in one segment, and the merge looks in exactly the spans that wrote a part.
static void expect_an_exact_cover(const std::vector<int32_t>& kv_indptr, int nodes, int spans) {
  Requests problem{int(kv_indptr.size()) - 1, 1, nodes};
  problem.kv_indptr = kv_indptr.data();
  const Schedule schedule(problem, spans);
  std::vector<int> tiles_done(problem.batch), segments(problem.batch);
  std::set<int> places;
  for (int span = 0; span < spans; ++span) {
    schedule.for_each_segment(span, [&](Segment segment) {
      const int request = segment.request, first = schedule.first_span(request);
      expect(segment.tiles > 0 && segment.first_tile == tiles_done[request], "no gap or overlap");
      expect(span == first + segments[request], "a request's spans to follow each other");
      expect(segment.is_whole() == (first == schedule.last_span(request)),
             "a part only if it is cut");
      expect(segment.is_whole() || places.insert(segment.first_span + span).second,
             "a free place for each part");
      tiles_done[request] += segment.tiles;
      ++segments[request];
    });
  }
  std::multiset<int> merged;
  for (int i = 0; i < Schedule::max_cuts(problem.batch, spans); ++i) {
    if (schedule.cut(i).needs_merge()) merged.insert(schedule.cut(i).request);
  }
  for (int request = 0; request < problem.batch; ++request) {
    expect(merged.count(request) == (segments[request] > 1), "one merge for each cut request");
    expect(tiles_done[request] == tiles_for(problem.tokens(request)), "every tile to be done");
    expect(segments[request] == schedule.last_span(request) - schedule.first_span(request) + 1,
           "the merge to read every part");
  }
}

// bfloat16 holds every e4m3 number, and doubling one is exact.
static void fp8_is_bf16_of_the_scaled_keys() {
  const HostInputs<fp8> narrow({2, 3, {40}, MaskLayout::kSglang, kKimiScale, 2});
  const Problem<fp8> stored = narrow.problem();
  const auto doubled = [](const fp8* keys, size_t count) {
    std::vector<bf16> wide(count * kKeyDim);
    for (size_t i = 0; i < wide.size(); ++i) wide[i] = 2 * float(keys[i]);
    return wide;
  };
  const auto pool = doubled(stored.pool, narrow.slots), tree = doubled(stored.tree_keys, 3);
  const Problem<bf16> wide{stored, pool.data(), tree.data()};
  for (int row = 0; row < narrow.rows(); ++row)
    gpubench::expect_close(narrow.expected(row), expected_row(wide, row), 1e-6);
}

// Each chunk is read from where it was copied to, and the eight rows of an ldmatrix share no bank.
template <typename Key>
static void expect_a_sound_tile() {
  using Keys = Tile<Key>;
  constexpr uint32_t kTile = 3 * kLineBytes;
  std::set<uint32_t> read;
  for (int slice = 0; slice < kSlices; ++slice) {
    for (int part = 0; part < kKeyStrips * Keys::kStripChunks; ++part) {
      const int strip = part / Keys::kStripChunks, half = part % Keys::kStripChunks;
      const int in_row =
          strip < kValueStrips ? slice * kValueStrips + strip : kSlices * kValueStrips + slice;
      const int chunk = in_row * Keys::kStripChunks + half;
      std::set<uint32_t> banks[2];
      for (int row = 0; row < kTileTokens; ++row) {
        const uint32_t at = Keys::locate(kTile, row, slice, strip, half) - kTile;
        expect(at == Keys::place(row, chunk / kLineChunks, chunk % kLineChunks),
               "the copied chunk");
        expect(at < sizeof(Keys) && read.insert(at).second, "a place of its own in the tile");
        expect(banks[row / 8].insert(at % kLineBytes).second, "no bank conflict");
      }
    }
  }
  expect(read.size() * sizeof(uint4) == sizeof(Keys), "the whole tile to be read");
}

template <typename Quads>
static void expect_each_column_once() {
  std::set<unsigned> columns;
  for (int i = 0; i < kValueDim; ++i) columns.insert(Quads::column(i / 4, i % 4));
  expect(columns.size() == kValueDim && *columns.rbegin() == kValueDim - 1,
         "each column in a quad");
}

static void a_bad_key_scale_is_named() {
  Problem<fp8> problem{{1, 8, 1, 4}};
  for (float key_scale : {0.0f, -1.0f, NAN, INFINITY, FLT_MAX}) {
    problem.key_scale = key_scale;
    expect(flash(problem, nullptr, 0, nullptr) == DDTREE_BAD_SCALE, "DDTREE_BAD_SCALE");
    expect(std::string(ddtree::last_error).find("key_scale") == 0, "its name in the message");
  }
}

int main() {
  gpubench::Tests tests;
  tests.cpu("a root with no prefix gets its own value", [] {
    const HostInputs host({2, 4, {0}});
    gpubench::expect_equal(host.expected(1), value_of(host.tree_keys.data()));
  });
  tests.cpu("a scale of zero averages what a node sees, in both mask layouts", [] {
    zero_scale_averages_what_is_visible(MaskLayout::kSglang);
    zero_scale_averages_what_is_visible(MaskLayout::kTree);
  });
  tests.cpu("a query equal to one key picks that key's value", [] {
    HostInputs host({1, 1, {50}});
    const bf16* key = host.problem().pool + host.kv_indices[17] * kKeyDim;
    std::copy_n(key, kKeyDim, host.q.begin());
    gpubench::expect_close(host.expected(0), value_of(key), 1e-6);
  });
  tests.cpu("fp8 keys give what bf16 gives for their scaled values",
            fp8_is_bf16_of_the_scaled_keys);
  tests.cpu("a key_scale that is not positive and finite is refused", a_bad_key_scale_is_named);
  tests.cpu("a bf16 tile is read as it was copied", expect_a_sound_tile<bf16>);
  tests.cpu("an fp8 tile is read as it was copied", expect_a_sound_tile<fp8>);
  tests.cpu("a row's quads hold each column once", [] {
    expect_each_column_once<narrow::Quads<bf16>>();
    expect_each_column_once<narrow::Quads<fp8>>();
    expect_each_column_once<wide::Quads<bf16>>();
    expect_each_column_once<wide::Quads<fp8>>();
  });
  tests.cpu("spans cover ragged batches exactly once", [] {
    std::mt19937 random(0);
    for (int trial = 0; trial < 2000; ++trial) {
      std::vector<int32_t> kv_indptr{int32_t(random() % 100)};
      for (int left = 1 + random() % 40; left > 0; --left) {
        kv_indptr.push_back(kv_indptr.back() + random() % (1 << random() % 17));
      }
      expect_an_exact_cover(kv_indptr, 1 + random() % 256, 1 + random() % 200);
    }
  });
  tests.cpu("every row count has a grid with no empty block", [] {
    for (int sm_count : {1, 46, 132, 188}) {
      for (int rows = 1; rows <= 64 * 256; ++rows) {
        const Grid grid = choose_grid(rows, sm_count);
        expect(grid.spans >= 1 && grid.group_rows <= kBlockRows, "a grid that can run");
        expect(ceil_div(rows, grid.group_rows) == grid.row_groups, "rows for every group");
      }
    }
  });
  return tests.finish();
}
