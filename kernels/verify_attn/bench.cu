// verify_attn at Kimi K2's shapes. bench_peers.py times the same cases.
#include <gpubench/bench.cuh>

#include "verify_attn/inputs.cuh"

using namespace verify_attn;

// The least that must be done: each key read once, and every row against every token.
static void set_work(gpubench::Case& c, double batch, double heads, double nodes, double prefix) {
  const double rows = batch * nodes * heads, keys = batch * (prefix + nodes);
  c.work(sizeof(bf16) * (keys * kKeyDim + rows * (kKeyDim + kValueDim)),
         2 * rows * (prefix + nodes) * (kKeyDim + kValueDim));
}

static void time_kernels(gpubench::Case& c, int batch, int heads, int nodes, int prefix) {
  gpubench::needs(sizeof(bf16) * kKeyDim * batch * prefix);
  const HostInputs host({heads, nodes, std::vector(batch, prefix)});
  DeviceInputs device(host);
  const SampledRows on_cpu(host, std::max(2, 16384 / prefix));
  set_work(c, batch, heads, nodes, prefix);
  c.check([&] { return on_cpu.error(device.out.read()); }, kTolerance, device.out);

  if (prefix + nodes <= kNaiveMaxTokens) {
    c.gpu("naive", [&](cudaStream_t s) { gpubench::check_cuda(naive(device.problem, prefix, s)); });
  } else {
    c.skip("naive", "its scores do not fit in shared memory");
  }
  c.gpu("flash", [&](cudaStream_t s) { device.flash(s); });
}

// With no other implementation to compare with, the check is a known answer: when every key has the
// same value, so has every weighted mean of them.
static void time_reference(gpubench::Case& c, int heads, int nodes, int prefix) {
  HostInputs host({heads, nodes, {prefix}});
  Problem problem = host.problem();
  std::vector<bf16> pool(problem.pool, problem.pool + host.slots * kKeyDim);
  problem.pool = pool.data();
  const std::vector<bf16> value(pool.begin(), pool.begin() + kValueDim);
  for (std::vector<bf16>* keys : {&pool, &host.tree_keys}) {
    for (size_t at = 0; at < keys->size(); at += kKeyDim)
      std::copy_n(value.data(), kValueDim, &(*keys)[at]);
  }

  std::vector<float> out(host.rows() * kValueDim), expected;
  for (int row = 0; row < host.rows(); ++row)
    expected.insert(expected.end(), value.begin(), value.end());
  set_work(c, 1, heads, nodes, prefix);
  c.expect(out, expected, 1e-6);
  c.cpu("reference", [&] {
    for (int row = 0; row < host.rows(); ++row) reference(problem, 0, row, &out[row * kValueDim]);
  });
  c.skip("naive", gpubench_gpu_absence());
  c.skip("flash", gpubench_gpu_absence());
}

int main() {
  gpubench::Bench bench("naive");
  if (!gpubench::has_gpu()) {
    bench.add({{"batch", 1}, {"H", 8}, {"T", 9}, {"S", 128}},
              [](gpubench::Case& c) { time_reference(c, 8, 9, 128); });
    return bench.run();
  }

  const struct {
    int batch, heads, nodes;
  } shapes[] = {{1, 8, 9}, {1, 8, 33}, {16, 8, 9}, {1, 64, 9}};
  for (auto shape : shapes) {
    for (int prefix : {1024, 4096, 16384, 65536}) {
      bench.add({{"batch", shape.batch}, {"H", shape.heads}, {"T", shape.nodes}, {"S", prefix}},
                [=](gpubench::Case& c) {
                  time_kernels(c, shape.batch, shape.heads, shape.nodes, prefix);
                });
    }
  }
  return bench.run();
}
