// Random problems for the tests and the bench, on the host and on the device.
#pragma once

#include <future>
#include <numeric>

#include "common/testing.cuh"
#include "verify_attn/problem.cuh"

namespace verify_attn {

constexpr float kKimiScale = 0.1446796f;

// Rounding the output to bfloat16 alone errs by up to 2^-8 of its largest value.
constexpr double kTolerance = 0.01;

enum class MaskLayout { kSglang, kTree };

struct Shape {
  int heads, nodes;
  std::vector<int> prefixes;
  MaskLayout layout = MaskLayout::kSglang;
  float scale = kKimiScale;
  float key_scale = 1;  // only for fp8
};

template <typename T>
__host__ __device__ T unit_variance(uint64_t seed, uint64_t index) {
  return T(1.7320508f * gpubench::uniform(seed, index));
}

// Slot s holds key number s % kDistinctKeys, so the host can check a pool of gigabytes without one.
constexpr int kDistinctKeys = 70001;
constexpr uint64_t kPoolSeed = 0;

// On several threads, since the CPU is slow to convert bf16 and fp8. Throws the earliest failure.
template <typename Work>
void for_each_row(size_t first, size_t end, Work work) {
  constexpr size_t kMostThreads = 16, kLeastRows = 128;
  const size_t share = std::max((end - first) / kMostThreads + 1, kLeastRows);
  std::vector<std::future<void>> shares;
  for (size_t from = first; from < end; from += share) {
    shares.push_back(std::async(from == first ? std::launch::deferred : std::launch::async, [=] {
      for (size_t row = from; row < std::min(from + share, end); ++row) work(row);
    }));
  }
  for (auto& done : shares) done.get();
}

// Rows count through the whole batch.
template <typename Key>
std::vector<float> expected_row(const Problem<Key>& on_host, int row) {
  std::vector<float> out(kValueDim);
  reference(on_host, row / on_host.rows(), row % on_host.rows(), out.data());
  return out;
}

template <typename Key = bf16>
struct HostInputs {
  explicit HostInputs(const Shape& shape, uint64_t seed = 0)
      : shape(shape),
        q(random_rows<bf16>(shape.prefixes.size() * shape.nodes * shape.heads, 4 * seed + 1)),
        tree_keys(random_rows<Key>(shape.prefixes.size() * shape.nodes, 4 * seed + 2)),
        trees_(4 * seed + 4) {
    std::mt19937 random(4 * seed + 3);
    const size_t tokens = std::accumulate(shape.prefixes.begin(), shape.prefixes.end(), size_t{0});
    slots = tokens + tokens / 16 + 16;
    kv_indices.resize(slots);
    std::iota(kv_indices.begin(), kv_indices.end(), 0);
    std::shuffle(kv_indices.begin(), kv_indices.end(), random);
    kv_indices.resize(tokens);
    for (int64_t slot : kv_indices) key_numbers.push_back(slot % kDistinctKeys);
    set_prefixes(shape.prefixes);
  }

  // Deals the slots out anew, and draws new trees. There may be no more tokens than at first.
  void set_prefixes(const std::vector<int>& prefixes) {
    shape.prefixes = prefixes;
    kv_indptr = {0};
    mask.clear();
    mask_indptr.clear();
    for (int prefix : prefixes) {
      kv_indptr.push_back(kv_indptr.back() + prefix);
      add_mask(shape.layout == MaskLayout::kSglang ? prefix : 0);
    }
  }

  Problem<Key> problem() const {
    return {{int(shape.prefixes.size()), shape.heads, shape.nodes, shape.scale, q.data(),
             kv_indptr.data(), key_numbers.data(), mask.data(),
             shape.layout == MaskLayout::kSglang ? mask_indptr.data() : nullptr, nullptr},
            distinct_keys(slots),
            tree_keys.data(),
            shape.key_scale};
  }

  std::vector<float> expected(int row) const { return expected_row(problem(), row); }

  int rows() const { return q.size() / kKeyDim; }

  Shape shape;
  size_t slots;
  std::vector<bf16> q;
  std::vector<Key> tree_keys;
  std::vector<int32_t> kv_indptr;
  std::vector<int64_t> kv_indices, key_numbers, mask_indptr;
  std::vector<uint8_t> mask;

 private:
  template <typename T>
  static std::vector<T> random_rows(size_t count, uint64_t seed) {
    std::vector<T> rows(count * kKeyDim);
    fill_rows(rows, 0, seed);
    return rows;
  }

  template <typename T>
  static void fill_rows(std::vector<T>& rows, size_t first, uint64_t seed) {
    for_each_row(first, rows.size() / kKeyDim, [&](size_t row) {
      for (size_t i = row * kKeyDim; i < (row + 1) * kKeyDim; ++i)
        rows[i] = unit_variance<T>(seed, i);
    });
  }

  // Made once for all problems, and only as many as one has needed.
  static const Key* distinct_keys(size_t slots) {
    static std::vector<Key> keys;
    const size_t made = keys.size(), needed = std::min<size_t>(slots, kDistinctKeys) * kKeyDim;
    keys.resize(std::max(made, needed));
    if (needed > made) fill_rows(keys, made / kKeyDim, kPoolSeed);
    return keys.data();
  }

  // The prefix's columns say "hidden", which a kernel must ignore.
  void add_mask(size_t prefix_columns) {
    const size_t start = mask.size(), columns = prefix_columns + shape.nodes;
    mask_indptr.push_back(start);
    mask.resize(start + shape.nodes * columns);
    const auto parents = ddtree::random_parents(shape.nodes, shape.nodes, trees_);
    for (int node = 0; node < shape.nodes; ++node) {
      uint8_t* row = &mask[start + node * columns + prefix_columns];
      for (int seen = node; seen >= 0; seen = parents[seen]) row[seen] = 1;
    }
  }

  std::mt19937 trees_;
};

template <typename Key>
__global__ void fill_slots(Key* pool, const int64_t* slots) {
  const int64_t slot = slots[blockIdx.x];
  for (int i = threadIdx.x; i < kKeyDim; i += blockDim.x) {
    pool[slot * kKeyDim + i] = unit_variance<Key>(kPoolSeed, slot % kDistinctKeys * kKeyDim + i);
  }
}

inline size_t workspace_bytes(const Shape& shape) {
  size_t bytes;
  ddtree::must_succeed(
      ddtree_verify_workspace(shape.prefixes.size(), shape.heads, shape.nodes, &bytes));
  return bytes;
}

inline ddtree_status flash(const Problem<bf16>& p, void* workspace, size_t bytes,
                           cudaStream_t stream) {
  return ddtree_verify(p.batch, p.heads, p.nodes, p.scale, p.q, p.pool, p.kv_indptr, p.kv_indices,
                       p.tree_keys, p.mask, p.mask_indptr, p.out, workspace, bytes, stream);
}

inline ddtree_status flash(const Problem<fp8>& p, void* workspace, size_t bytes,
                           cudaStream_t stream) {
  return ddtree_verify_fp8(p.batch, p.heads, p.nodes, p.scale, p.key_scale, p.q, p.pool,
                           p.kv_indptr, p.kv_indices, p.tree_keys, p.mask, p.mask_indptr, p.out,
                           workspace, bytes, stream);
}

// Unused slots, the workspace and the output all start as NaN.
template <typename Key>
struct DeviceInputs {
  explicit DeviceInputs(const HostInputs<Key>& host)
      : q(host.q),
        tree_keys(host.tree_keys),
        pool(host.slots * kKeyDim),
        out(size_t{kValueDim} * host.rows()),
        kv_indptr(host.kv_indptr),
        kv_indices(host.kv_indices),
        mask_indptr(host.mask_indptr),
        mask(host.mask),
        workspace(workspace_bytes(host.shape) / sizeof(float)),
        problem{
            {int(host.shape.prefixes.size()), host.shape.heads, host.shape.nodes, host.shape.scale,
             q.data(), kv_indptr.data(), kv_indices.data(), mask.data(),
             host.shape.layout == MaskLayout::kSglang ? mask_indptr.data() : nullptr, out.data()},
            pool.data(),
            tree_keys.data(),
            host.shape.key_scale} {
    pool.poison();
    out.poison();
    workspace.poison();
    if (kv_indices.size()) fill_slots<<<kv_indices.size(), 64>>>(pool.data(), kv_indices.data());
    gpubench::check_cuda(cudaDeviceSynchronize(), "filling the pool");
  }

  ddtree_status call_flash(size_t workspace_bytes, cudaStream_t stream) const {
    return verify_attn::flash(problem, workspace.data(), workspace_bytes, stream);
  }

  void flash(cudaStream_t stream) const {
    ddtree::must_succeed(call_flash(workspace.bytes(), stream));
  }

  gpubench::Buffer<bf16> q;
  gpubench::Buffer<Key> tree_keys, pool;
  gpubench::Buffer<bf16> out;
  gpubench::Buffer<int32_t> kv_indptr;
  gpubench::Buffer<int64_t> kv_indices, mask_indptr;
  gpubench::Buffer<uint8_t> mask;
  gpubench::Buffer<float> workspace;
  Problem<Key> problem;
};

// A few rows of the CPU's answer, evenly spread from the first to the last.
class SampledRows {
 public:
  template <typename Key>
  SampledRows(const HostInputs<Key>& host, int count) {
    count = std::min(count, host.rows());
    const Problem<Key> problem = host.problem();
    for (int i = 0; i < count; ++i) {
      const int row = int64_t{i} * (host.rows() - 1) / std::max(count - 1, 1);
      rows_.push_back({row, std::async(std::launch::async, expected_row<Key>, problem, row)});
    }
    for (const auto& [row, expected] : rows_) expected.wait();
  }

  // The worst sampled row's error, or NaN if any row at all has one.
  double error(const std::vector<bf16>& out) const {
    if (std::any_of(out.begin(), out.end(), [](bf16 x) { return std::isnan(float(x)); }))
      return NAN;
    double worst = 0;
    for (const auto& [row, expected] : rows_) {
      const bf16* got = &out[size_t{kValueDim} * row];
      const double error = gpubench::error(std::vector(got, got + kValueDim), expected.get());
      if (std::isnan(error)) return NAN;
      worst = std::max(worst, error);
    }
    return worst;
  }

  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }

 private:
  std::vector<std::pair<int, std::shared_future<std::vector<float>>>> rows_;
};

}  // namespace verify_attn
