// flash against naive in every row, and both against the CPU reference in sampled rows.
#include <cstdio>
#include <gpubench/test.cuh>

#include "verify_attn/inputs.cuh"

using namespace verify_attn;
using gpubench::check_cuda;

// At Kimi's scale a few tokens outweigh the rest. At this one, a single lost token shows.
constexpr float kFlatScale = 0.04f;

// With 8 heads, these numbers of nodes get a narrow block, a wide one, and two with spare rows.
constexpr int kNodeCounts[] = {2, 6, 9};

// Checks the output that flash has left on the device.
template <typename Key>
static void expect_right(const HostInputs<Key>& host, DeviceInputs<Key>& device) {
  check_cuda(cudaDeviceSynchronize(), "flash");
  const std::vector<bf16> from_flash = device.out.read();
  const SampledRows on_cpu(host, 12);
  gpubench::expect_within(on_cpu.error(from_flash), kTolerance, "flash against the CPU");

  const int longest = *std::max_element(host.shape.prefixes.begin(), host.shape.prefixes.end());
  if (longest + host.shape.nodes > kNaiveMaxTokens) return;
  device.out.poison();
  check_cuda(naive(device.problem, longest, nullptr), "naive");
  const std::vector<bf16> from_naive = device.out.read();
  gpubench::expect_within(on_cpu.error(from_naive), kTolerance, "naive against the CPU");

  for_each_row(0, host.rows(), [&](size_t row) {
    const bf16 *got = &from_flash[row * kValueDim], *expected = &from_naive[row * kValueDim];
    gpubench::expect_close(std::vector(got, got + kValueDim),
                           std::vector(expected, expected + kValueDim), 2 * kTolerance,
                           "flash against naive in row " + std::to_string(row));
  });
}

template <typename Key>
static void run_and_check(const HostInputs<Key>& host) {
  DeviceInputs device(host);
  device.flash(nullptr);
  expect_right(host, device);
  gpubench::pace();
}

template <typename Key>
static void run_and_check(const Shape& shape) {
  run_and_check(HostInputs<Key>(shape));
}

template <typename Key>
static void offsets_past_32_bits() {
  // Moving the pointers back and the indices forward gives the offsets without the gigabytes.
  constexpr int64_t kSlots = int64_t{1} << 33, kMaskBytes = int64_t{1} << 33;
  HostInputs<Key> host({8, 9, {300, 77}});
  DeviceInputs device(host);
  std::vector<int64_t> slots = host.kv_indices, mask_starts = host.mask_indptr;
  for (int64_t& slot : slots) slot += kSlots;
  for (int64_t& start : mask_starts) start += kMaskBytes;
  device.kv_indices.write(slots);
  device.mask_indptr.write(mask_starts);
  device.problem.pool -= kSlots * kKeyDim;
  device.problem.mask -= kMaskBytes;
  device.flash(nullptr);
  expect_right(host, device);
}

template <typename Key>
static void growing_prefixes_in_one_graph() {
  HostInputs<Key> host({8, 9, {3000, 700}});
  DeviceInputs device(host);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check_cuda(cudaStreamCreate(&stream));
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  device.flash(stream);
  check_cuda(cudaStreamEndCapture(stream, &graph));
  check_cuda(cudaGraphInstantiate(&replay, graph));

  for (const std::vector<int>& prefixes : {std::vector{0, 0}, {5, 23}, {24, 600}, {3000, 700}}) {
    host.set_prefixes(prefixes);
    device.kv_indptr.write(host.kv_indptr);
    device.mask_indptr.write(host.mask_indptr);
    device.mask.write(host.mask);
    device.out.poison();
    check_cuda(cudaGraphLaunch(replay, stream));
    expect_right(host, device);
  }
  check_cuda(cudaGraphExecDestroy(replay));
  check_cuda(cudaGraphDestroy(graph));
  check_cuda(cudaStreamDestroy(stream));
}

// A server pads a graph's batch with requests whose contents are anything at all.
template <typename Key>
static void nan_stays_in_its_request() {
  const HostInputs<Key> host({8, 3, std::vector(300, 20)});
  DeviceInputs device(host);
  device.flash(nullptr);
  const std::vector<bf16> clean = device.out.read();

  constexpr int kPadding = 150;
  const int rows = device.problem.rows(), nodes = host.shape.nodes;
  device.q.write(std::vector(rows * kKeyDim, bf16(NAN)), kPadding * rows * kKeyDim);
  device.tree_keys.write(std::vector(nodes * kKeyDim, Key(NAN)), kPadding * nodes * kKeyDim);
  device.flash(nullptr);
  std::vector<bf16> padded = device.out.read();
  const int first = kPadding * rows * kValueDim;
  std::copy_n(&clean[first], rows * kValueDim, &padded[first]);
  gpubench::expect_equal(padded, clean);
}

// With one token in sight the output is its value, so each stored number must come out exactly.
static void every_fp8_number_is_read_exactly(int heads) {
  HostInputs<fp8> host({heads, 1, {0}, MaskLayout::kTree});
  for (int i = 0; i < kKeyDim; ++i) host.tree_keys[i].__x = i % 128 == 127 ? 0 : i % 256;
  DeviceInputs device(host);
  device.flash(nullptr);
  const std::vector<float> value(&host.tree_keys[0], &host.tree_keys[kValueDim]);
  gpubench::expect_equal(device.out.read(0, kValueDim), value);
}

static void fp8_takes_q_beyond_float16() {
  for (float size : {0x1p30f, 0x1p-30f}) {
    for (int nodes : kNodeCounts) {
      HostInputs<fp8> host({8, nodes, {500}, MaskLayout::kTree, kKimiScale / size});
      for (bf16& x : host.q) x = float(x) * size;
      run_and_check(host);
    }
  }
}

// The norm of flash's difference from the CPU's answer, over the norm of that answer.
template <typename Key>
static double norm_error(const SampledRows& on_cpu, const DeviceInputs<Key>& device) {
  device.flash(nullptr);
  const std::vector<bf16> out = device.out.read();
  double difference = 0, norm = 0;
  for (const auto& [row, values] : on_cpu) {
    const std::vector<float>& expected = values.get();
    for (int i = 0; i < kValueDim; ++i) {
      difference += std::pow(float(out[row * kValueDim + i]) - expected[i], 2);
      norm += std::pow(expected[i], 2);
    }
  }
  return std::sqrt(difference / norm);
}

static std::vector<bf16> widened(const std::vector<fp8>& keys) {
  std::vector<bf16> wide(keys.size());
  for_each_row(0, keys.size() / kKeyDim, [&](size_t row) {
    for (size_t i = row * kKeyDim; i < (row + 1) * kKeyDim; ++i) wide[i] = float(keys[i]);
  });
  return wide;
}

// Both get the same values. Nearly all of the error is the output's own rounding, which differs
// more between two sets of values than the formats do.
static void fp8_errs_no_more_than_bf16() {
  for (float scale : {kKimiScale, kFlatScale}) {
    for (auto [nodes, prefix] : {std::pair{2, 300}, {6, 300}, {9, 1000}}) {
      const Shape shape{8, nodes, {prefix}, MaskLayout::kTree, scale};
      const HostInputs<fp8> host(shape);
      const SampledRows on_cpu(host, host.rows());
      const DeviceInputs<fp8> in_fp8(host);
      DeviceInputs<bf16> in_bf16{HostInputs<bf16>(shape)};
      in_bf16.pool.write(widened(in_fp8.pool.read()));
      in_bf16.tree_keys.write(widened(host.tree_keys));
      // Were the values not the same, bf16's error would be large, and fp8 would always pass.
      const double of_bf16 = norm_error(on_cpu, in_bf16);
      gpubench::expect_within(of_bf16, 0x1p-8, "bf16's error");
      gpubench::expect_within(norm_error(on_cpu, in_fp8), of_bf16, "fp8's error, against bf16's");
    }
  }
}

// Few enough tokens for racecheck, and without naive, which it would watch too. Built with
// FLASH_MIN_SPAN_TILES=24, one block takes a whole request and then goes round its stages twice
// with a part of the next, and another takes the rest of that and then a whole one.
template <typename Key>
static void each_kind_of_block() {
  for (int rows : {5, 13, 21, 29, 37, 45}) {
    const HostInputs<Key> host({1, rows, {0, 400, 20}, MaskLayout::kSglang, kFlatScale});
    const DeviceInputs device(host);
    device.flash(nullptr);
    gpubench::expect_within(SampledRows(host, 12).error(device.out.read()), kTolerance,
                            "flash against the CPU, with " + std::to_string(rows) + " rows");
    gpubench::pace();
  }
}

template <typename Key>
static void test_format(gpubench::Tests& tests, const std::string& format) {
  tests.gpu(format + ": ragged batches match, with NaN in every unused slot", [] {
    run_and_check<Key>({8, 9, {1000, 0, 7, 8, 23, 24, 2049}});
    run_and_check<Key>({8, 33, {513, 0, 90}, MaskLayout::kTree, kFlatScale});
    run_and_check<Key>({64, 9, {130, 600}, MaskLayout::kSglang, kFlatScale});
  });
  tests.gpu(format + ": row counts on either side of a band's and a block's match", [] {
    for (int nodes : {1, 8, 9, 16, 17, 25, 33, 41, 48, 49, 97}) {
      run_and_check<Key>({1, nodes, {200, 31}, MaskLayout::kSglang, kFlatScale});
    }
    run_and_check<Key>({3, 256, {0, 100}, MaskLayout::kTree});
  });
  tests.gpu(format + ": spans long enough to go round the stages match", [] {
    for (int heads : {8, 32, 48})
      run_and_check<Key>({heads, 1, {6000, 3000, 7000, 7000}, MaskLayout::kTree, kFlatScale});
  });
  tests.gpu(format + ": decoding, with the new token in the pool and the tree hidden, matches", [] {
    HostInputs<Key> host({8, 1, {700, 1, 16, 1, 1}, MaskLayout::kTree});
    std::fill(host.mask.begin(), host.mask.end(), 0);
    run_and_check(host);
  });
  tests.gpu(format + ": NaN in one request reaches no other", nan_stays_in_its_request<Key>);
  tests.gpu(format + ": more requests or rows than the GPU has blocks match", [] {
    std::vector<int> prefixes;
    for (int request = 0; request < 500; ++request) prefixes.push_back(request * 37 % 90);
    run_and_check<Key>({2, 5, prefixes, MaskLayout::kSglang, kFlatScale});
    run_and_check<Key>({64, 150, {20}, MaskLayout::kTree});
  });
  tests.gpu(format + ": a prefix too long for naive matches the CPU", [] {
    run_and_check<Key>({2, 3, {kNaiveMaxTokens + 1000, 40}, MaskLayout::kTree, kFlatScale});
  });
  tests.gpu(format + ": huge, zero and negative scales match", [] {
    for (float scale : {20.0f, 0.0f, -kKimiScale})
      for (int nodes : kNodeCounts)
        run_and_check<Key>({8, nodes, {900}, MaskLayout::kTree, scale});
  });
  tests.gpu(format + ": a node that sees nothing gets zeros", [] {
    HostInputs<Key> host({4, 70, {0, 0, 50}, MaskLayout::kTree});
    std::fill(host.mask.begin(), host.mask.end(), 0);
    run_and_check(host);
  });
  tests.gpu(format + ": a workspace that is too small is refused", [] {
    const HostInputs<Key> host({8, 9, {100}});
    const DeviceInputs device(host);
    gpubench::expect(
        device.call_flash(device.workspace.bytes() - 1, nullptr) == DDTREE_SMALL_WORKSPACE,
        "DDTREE_SMALL_WORKSPACE");
  });
  tests.gpu(format + ": offsets past 32 bits match", offsets_past_32_bits<Key>);
  tests.gpu(format + ": one captured graph follows prefixes that grow",
            growing_prefixes_in_one_graph<Key>);
}

int main(int argc, char** argv) {
  const bool is_brief = argc == 2 && argv[1] == std::string("--brief");
  if (argc > 1 && !is_brief) {
    std::fprintf(stderr, "usage: %s [--brief]\n", argv[0]);
    return 2;
  }

  gpubench::Tests tests;
  tests.gpu("bf16: each kind of block matches", each_kind_of_block<bf16>);
  tests.gpu("fp8: each kind of block matches", each_kind_of_block<fp8>);
  if (is_brief) return tests.finish();

  test_format<bf16>(tests, "bf16");
  test_format<fp8>(tests, "fp8");
  tests.gpu("fp8: every finite number is read exactly", [] {
    for (int heads : {8, 48}) every_fp8_number_is_read_exactly(heads);
  });
  tests.gpu("fp8: key_scale applies to scores and to values", [] {
    for (int nodes : {6, 9})
      run_and_check<fp8>({8, nodes, {900, 5}, MaskLayout::kTree, kKimiScale, 0.013f});
    run_and_check<fp8>({8, 2, {900, 5}, MaskLayout::kTree, kKimiScale, 3.7f});
  });
  tests.gpu("fp8: q may lie outside float16's range", fp8_takes_q_beyond_float16);
  tests.gpu("fp8: the error is no larger than bf16's", fp8_errs_no_more_than_bf16);
  return tests.finish();
}
