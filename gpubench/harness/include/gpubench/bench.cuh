// A bench names its cases; each case sets up, says what is right, and lists its variants.
//
//   int main() {
//     gpubench::Bench bench("naive");  // the baseline
//     for (int n : {1 << 16, 1 << 24})
//       bench.add({{"n", n}}, [=](gpubench::Case& c) {
//         gpubench::needs(8ull * n);
//         auto values = gpubench::random(n, 1);
//         gpubench::Buffer<float> x(values), y(n);
//         c.work(8.0 * n, n);
//         c.expect(y, reference(values), 1e-6);
//         c.gpu("naive", [&](cudaStream_t s) { naive(x.data(), y.data(), n, s); });
//         c.gpu("tuned", [&](cudaStream_t s) { tuned(x.data(), y.data(), n, s); });
//       });
//     return bench.run();
//   }
#pragma once

#include <gpubench/values.cuh>

#include <cstring>
#include <functional>

namespace gpubench {

// One `key=value` word of a case's name.
struct Param {
  template <class T, class = std::enable_if_t<std::is_integral<T>::value>>
  Param(const char* key, T value) : Param(key, std::to_string(value)) {}
  Param(const char* key, double value);
  Param(const char* key, const std::string& value) : word(key + ("=" + value)) {}
  std::string word;
};

// A variant is measured when it is named, under the work, check and reset that were last set.
class Case {
 public:
  using Launch = std::function<void(cudaStream_t)>;

  // The bytes that one launch must move and the operations that it must do; 0 if unknown.
  void work(double bytes, double flops = 0) { bytes_ = bytes, flops_ = flops; }

  // `output`, a Buffer or a vector, must come within `tolerance` of `expected` by gpubench::error.
  template <class Output, class T>
  void expect(Output& output, std::vector<T> expected, double tolerance = 0) {
    if (expected.empty())
      throw Failure("the expected output is empty, so nothing would be checked");
    check([&output, expected = std::move(expected)] { return error(output, expected); }, tolerance,
          output);
  }

  // The general form: `measure_error()` must be at most `tolerance`. `outputs` are poisoned first.
  template <class... Outputs>
  void check(std::function<double()> measure_error, double tolerance, Outputs&... outputs) {
    check_ = std::move(measure_error);
    tolerance_ = tolerance;
    poison_ = [&outputs...] { (poison(outputs), ...); };
  }

  // For work in place: restores what a launch consumes, ahead of every launch and untimed.
  void reset(Launch restore) { reset_ = std::move(restore); }

  // `launch` queues its work on the stream that it is given.
  void gpu(const std::string& name, const Launch& launch) { measure(name, GPUBENCH_GPU, launch); }

  // For work that waits for the GPU. gpu() would find that out, at the price of holding the GPU.
  void ungated(const std::string& name, const Launch& run) { measure(name, GPUBENCH_UNGATED, run); }

  void cpu(const std::string& name, const std::function<void()>& run) {
    measure(name, GPUBENCH_CPU, [&run](cudaStream_t) { run(); });
  }

  // Skips one variant. To skip the rest of the case, throw gpubench::Skip.
  void skip(const std::string& name, const std::string& reason) {
    gpubench_skip(name.c_str(), name == baseline_, reason.c_str());
  }

  // Whether the user's filters select a variant, for one whose set-up is dear.
  bool wants(const std::string& name) const { return gpubench_variant_selected(name.c_str()); }

 private:
  friend class Bench;
  explicit Case(std::string baseline) : baseline_(std::move(baseline)) {}
  void measure(const std::string& name, gpubench_kind kind, const Launch& launch);

  template <class T>
  static void poison(Buffer<T>& output) {
    output.poison();
  }
  template <class T>
  static void poison(std::vector<T>& output) {
    static_assert(std::is_trivially_copyable<T>::value, "an output must be plain data");
    std::memset(static_cast<void*>(output.data()), poison_byte<T>, output.size() * sizeof(T));
  }

  std::string baseline_;
  double bytes_ = 0, flops_ = 0, tolerance_ = 0;
  std::function<double()> check_;
  std::function<void()> poison_;
  Launch reset_;
};

class Bench {
 public:
  // Speed-ups are given over the variant named `baseline`.
  explicit Bench(std::string baseline = "") : baseline_(std::move(baseline)) {}

  // `body` runs later, from run(), if the case is selected: capture loop variables by value.
  void add(std::initializer_list<Param> params, std::function<void(Case&)> body);

  // Returns the program's exit status.
  int run();

 private:
  struct Entry {
    std::string name;
    std::function<void(Case&)> body;
  };
  std::string baseline_;
  std::vector<Entry> cases_;
};

}  // namespace gpubench
