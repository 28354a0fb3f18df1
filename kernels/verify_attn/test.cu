// flash against naive in every row, and both against the CPU reference in sampled rows.
#include <gpubench/test.cuh>

#include "verify_attn/inputs.cuh"

using namespace verify_attn;
using gpubench::check_cuda;

// At Kimi's scale a few tokens outweigh the rest. At this one, a single lost token shows.
constexpr float kFlatScale = 0.04f;

// Checks the output that flash has left on the device.
static void expect_right(const HostInputs& host, DeviceInputs& device) {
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

  for (int row = 0; row < host.rows(); ++row) {
    const bf16 *got = &from_flash[row * kValueDim], *expected = &from_naive[row * kValueDim];
    gpubench::expect_close(std::vector(got, got + kValueDim),
                           std::vector(expected, expected + kValueDim), 2 * kTolerance,
                           "flash against naive in row " + std::to_string(row));
  }
}

static void run_and_check(const HostInputs& host) {
  DeviceInputs device(host);
  device.flash(nullptr);
  expect_right(host, device);
  gpubench::pace();
}

static void run_and_check(const Shape& shape) { run_and_check(HostInputs(shape)); }

static void offsets_past_32_bits() {
  // Moving the pointers back and the indices forward gives the offsets without the gigabytes.
  constexpr int64_t kSlots = int64_t{1} << 33, kMaskBytes = int64_t{1} << 33;
  HostInputs host({8, 9, {300, 77}});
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

static void growing_prefixes_in_one_graph() {
  HostInputs host({8, 9, {3000, 700}});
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

int main() {
  gpubench::Tests tests;
  tests.gpu("ragged batches match, with NaN in every unused slot", [] {
    run_and_check({8, 9, {1000, 0, 7, 8, 23, 24, 2049}});
    run_and_check({8, 33, {513, 0, 90}, MaskLayout::kTree, kFlatScale});
    run_and_check({64, 9, {130, 600}, MaskLayout::kSglang, kFlatScale});
  });
  tests.gpu("row counts on either side of a block's match", [] {
    for (int nodes : {1, 15, 16, 17, 47, 48, 49, 97}) {
      run_and_check({1, nodes, {200, 31}, MaskLayout::kSglang, kFlatScale});
    }
    run_and_check({3, 256, {0, 100}, MaskLayout::kTree});
  });
  tests.gpu("more requests or rows than the GPU has blocks match", [] {
    std::vector<int> prefixes;
    for (int request = 0; request < 500; ++request) prefixes.push_back(request * 37 % 90);
    run_and_check({2, 5, prefixes, MaskLayout::kSglang, kFlatScale});
    run_and_check({64, 150, {20}, MaskLayout::kTree});
  });
  tests.gpu("a prefix too long for naive matches the CPU", [] {
    run_and_check({2, 3, {kNaiveMaxTokens + 1000, 40}, MaskLayout::kTree, kFlatScale});
  });
  tests.gpu("huge, zero and negative scales match", [] {
    for (float scale : {20.0f, 0.0f, -kKimiScale})
      run_and_check({8, 9, {900}, MaskLayout::kTree, scale});
  });
  tests.gpu("a node that sees nothing gets zeros", [] {
    HostInputs host({4, 70, {0, 0, 50}, MaskLayout::kTree});
    std::fill(host.mask.begin(), host.mask.end(), 0);
    run_and_check(host);
  });
  tests.gpu("a workspace that is too small is refused", [] {
    const HostInputs host({8, 9, {100}});
    const DeviceInputs device(host);
    gpubench::expect(
        device.call_flash(device.workspace.bytes() - 1, nullptr) == DDTREE_SMALL_WORKSPACE,
        "DDTREE_SMALL_WORKSPACE");
  });
  tests.gpu("offsets past 32 bits match", offsets_past_32_bits);
  tests.gpu("one captured graph follows prefixes that grow", growing_prefixes_in_one_graph);
  return tests.finish();
}
