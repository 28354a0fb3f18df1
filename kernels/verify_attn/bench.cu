// verify_attn at Kimi K2's shapes. bench_peers.py times the same cases.
//
// VERIFY_ATTN_ALL=1 adds those that would make a run beside a service too long: plain decoding
// (T = 1) at every size, and every shape with an fp8 cache.
#include <cstdlib>
#include <future>
#include <gpubench/bench.cuh>
#include <map>

#include "verify_attn/inputs.cuh"

using namespace verify_attn;

// The least that must be done: each key read once, and every row against every token.
template <typename Key>
static void set_work(gpubench::Case& c, double batch, double heads, double nodes, double prefix) {
  const double rows = batch * nodes * heads, keys = batch * (prefix + nodes);
  c.work(sizeof(Key) * keys * kKeyDim + sizeof(bf16) * rows * (kKeyDim + kValueDim),
         2 * rows * (prefix + nodes) * (kKeyDim + kValueDim));
}

// The kernels round their softmax weights to bfloat16, which errs as much on a small output as on
// a large one.
constexpr double kAtol = 0.005;

template <typename Key>
static void time_kernels(gpubench::Case& c, int batch, int heads, int nodes, int prefix) {
  const Shape shape{heads, nodes, std::vector(batch, prefix)};
  // Each variant is given the same two draws, and a large one takes long to shuffle.
  std::map<uint64_t, HostInputs<Key>> draws;
  uint64_t drawn = GPUBENCH_TIMED_SEED;
  const auto draw = [&]() -> const HostInputs<Key>& {
    return draws.try_emplace(drawn, shape, drawn).first->second;
  };
  auto& pool = c.input<Key>("pool", draw().slots, kKeyDim);
  auto& q = c.input<bf16>("q", batch, nodes, heads, kKeyDim);
  auto& tree_keys = c.input<Key>("tree_keys", batch, nodes, kKeyDim);
  auto& kv_indptr = c.input<int32_t>("kv_indptr", batch + 1);
  auto& kv_indices = c.input<int64_t>("kv_indices", batch, prefix);
  auto& mask = c.input<uint8_t>("mask", draw().mask.size());
  auto& mask_indptr = c.input<int64_t>("mask_indptr", batch);
  auto& out = c.output<bf16>("out", batch, nodes, heads, kValueDim).atol(kAtol).sampled();
  auto& workspace = c.workspace("workspace", workspace_bytes(shape));

  c.generate([&](uint64_t seed) {
    drawn = seed;
    const HostInputs<Key>& host = draw();
    // The large ones first: on a shared GPU, one that follows a small one may wait a turn for it.
    q.write(host.q), mask.write(host.mask), kv_indices.write(host.kv_indices);
    tree_keys.write(host.tree_keys);
    kv_indptr.write(host.kv_indptr), mask_indptr.write(host.mask_indptr);
    gpubench::check_cuda(cudaMemset(pool.data(), gpubench::poison_byte<Key>, pool.bytes()));
    fill_slots<<<kv_indices.size(), 64>>>(pool.data(), kv_indices.data());
  });
  // Evenly spread rows, from one that the seed picks, each on a thread of its own.
  c.reference([&] {
    const HostInputs<Key>& host = draw();
    const int count = std::max(2, 16384 / prefix);
    const Problem<Key> on_host = host.problem();
    std::map<int, std::future<std::vector<float>>> rows;
    for (int i = 0; i < count; ++i) {
      const int row = (drawn + i * (host.rows() - 1) / (count - 1)) % host.rows();
      rows[row] = std::async(std::launch::async, [=] { return expected_row(on_host, row); });
    }
    for (auto& [row, values] : rows) values.wait();
    for (auto& [row, values] : rows) out.write(values.get(), size_t{kValueDim} * row);
  });
  set_work<Key>(c, batch, heads, nodes, prefix);

  const Problem<Key> problem{{batch, heads, nodes, shape.scale, q.data(), kv_indptr.data(),
                              kv_indices.data(), mask.data(), mask_indptr.data(), out.data()},
                             pool.data(),
                             tree_keys.data()};
  if (prefix + nodes <= kNaiveMaxTokens) {
    c.gpu("naive", [&](cudaStream_t s) { gpubench::check_cuda(naive(problem, prefix, s)); });
  } else {
    c.skip("naive", "its scores do not fit in shared memory");
  }
  c.gpu("flash", [&](cudaStream_t s) {
    ddtree::must_succeed(flash(problem, workspace.data(), workspace.bytes(), s));
  });
}

// With no other implementation to compare with, the check is a known answer: when every key has the
// same value, so has every weighted mean of them.
static void time_reference(gpubench::Case& c, int heads, int nodes, int prefix) {
  const HostInputs host({heads, nodes, {prefix}});
  auto& pool = c.input<bf16>("pool", host.slots, kKeyDim);
  auto& tree_keys = c.input<bf16>("tree_keys", nodes, kKeyDim);
  auto& out = c.output<float>("out", host.rows(), kValueDim);
  c.generate([&](uint64_t seed) {
    for (auto* keys : {&pool, &tree_keys}) {
      std::vector<bf16> made(keys->size());
      for (size_t i = 0; i < made.size(); ++i)
        made[i] = unit_variance<bf16>(seed, i % kKeyDim < kValueDim ? i % kKeyDim : i);
      keys->write(made);
    }
  });
  c.reference([&] {
    for (int row = 0; row < host.rows(); ++row) out.write(pool.read(0, kValueDim), row * kValueDim);
  });
  set_work<bf16>(c, 1, heads, nodes, prefix);

  const Problem<bf16> problem{host.problem(), pool.host(), tree_keys.host()};
  c.cpu("reference", [&] {
    for (int row = 0; row < host.rows(); ++row)
      reference(problem, 0, row, out.host() + row * kValueDim);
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

  const char* choice = std::getenv("VERIFY_ATTN_ALL");
  const bool all = choice && std::string(choice) == "1";
  const struct {
    int batch, heads, nodes;
  } shapes[] = {{1, 8, 9}, {1, 8, 33}, {16, 8, 9}, {1, 64, 9}, {1, 8, 1}, {16, 8, 1}};
  for (auto shape : shapes) {
    for (int prefix : {1024, 4096, 16384, 65536}) {
      if (!all && shape.nodes == 1 && (shape.batch > 1 || prefix < 65536)) continue;
      const gpubench::Param batch{"batch", shape.batch}, heads{"H", shape.heads},
          nodes{"T", shape.nodes}, length{"S", prefix};
      bench.add({batch, heads, nodes, length}, [=](gpubench::Case& c) {
        time_kernels<bf16>(c, shape.batch, shape.heads, shape.nodes, prefix);
      });
      if (!all) continue;
      bench.add({batch, heads, nodes, length, {"cache", "fp8"}}, [=](gpubench::Case& c) {
        time_kernels<fp8>(c, shape.batch, shape.heads, shape.nodes, prefix);
      });
    }
  }
  return bench.run();
}
