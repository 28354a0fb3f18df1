// The parts of bench.cuh and test.cuh that are no templates: here, programs need not compile them.
#include <gpubench/bench.cuh>
#include <gpubench/test.cuh>

#include <cstdio>

namespace gpubench {
namespace {

std::string text(double value, int digits) {
  char written[32];
  std::snprintf(written, sizeof written, "%.*g", digits, value);
  return written;
}

// No exception may cross the C interface.
template <class Body>
int guarded(Body body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    gpubench_explain(error.what());
    return 1;
  }
}

}  // namespace

Param::Param(const char* key, double value) : Param(key, text(value, 6)) {}

void Case::measure(const std::string& name, gpubench_kind kind, const Launch& launch) {
  struct Context {
    const Case& of;
    const Launch& launch;
    static Context& at(void* pointer) { return *static_cast<Context*>(pointer); }
  } context{*this, launch};

  gpubench_variant variant{};
  variant.size = sizeof variant;
  variant.name = name.c_str();
  variant.kind = kind;
  variant.baseline = name == baseline_;
  variant.bytes = bytes_;
  variant.flops = flops_;
  variant.tolerance = tolerance_;
  variant.stream = stream();
  variant.context = &context;
  variant.launch = [](void* c, void* s) {
    return guarded([=] { Context::at(c).launch(static_cast<cudaStream_t>(s)); });
  };
  if (reset_)
    variant.reset = [](void* c, void* s) {
      return guarded([=] { Context::at(c).of.reset_(static_cast<cudaStream_t>(s)); });
    };
  if (check_) {
    variant.poison = [](void* c, void*) { return guarded([=] { Context::at(c).of.poison_(); }); };
    variant.check = [](void* c, double* error) {
      return guarded([=] { *error = Context::at(c).of.check_(); });
    };
  }
  gpubench_measure(&variant);
}

void Bench::add(std::initializer_list<Param> params, std::function<void(Case&)> body) {
  std::string name;
  for (const Param& param : params) name += (name.empty() ? "" : " ") + param.word;
  if (name.empty()) name = "default";
  if (gpubench_case_selected(name.c_str())) cases_.push_back({name, std::move(body)});
}

int Bench::run() {
  gpubench_begin(static_cast<int>(cases_.size()));
  for (const Entry& entry : cases_) {
    try {
      Case current(baseline_);
      if (gpubench_begin_case(entry.name.c_str())) entry.body(current);
    } catch (const Skip& skip) {
      gpubench_skip("", false, skip.what());
    } catch (const std::exception& error) {
      gpubench_fail("", false, error.what());
    }
    gpubench_end_case();
  }
  return gpubench_end();
}

void expect_within(double error, double tolerance, const std::string& what) {
  if (std::isnan(error)) throw Failure(what + " has NaN");
  if (!(error <= tolerance))
    throw Failure(what + " has an error of " + text(error, 3) + "; the tolerance is " +
                  text(tolerance, 3));
}

void Tests::cpu(const std::string& name, const std::function<void()>& body) {
  try {
    body();
    ++passed_;
    std::printf("passed   %s\n", name.c_str());
  } catch (const Skip& skip) {
    if (!skipped_++) skip_reason_ = skip.what();
    std::printf("skipped  %s: %s\n", name.c_str(), skip.what());
  } catch (const std::exception& error) {
    ++failed_;
    std::printf("FAILED   %s: %s\n", name.c_str(), error.what());
  }
  std::fflush(stdout);
}

void Tests::gpu(const std::string& name, const std::function<void()>& body) {
  cpu(name, [&] {
    if (!has_gpu()) throw Skip(gpubench_gpu_absence());
    body();
    check_cuda(cudaGetLastError(), "launching");
    check_cuda(cudaDeviceSynchronize(), "running");
  });
  cudaGetLastError();  // a failed launch is not the next test's fault
  pace();
}

int Tests::finish() const {
  std::printf("%d passed, %d failed, %d skipped%s%s\n", passed_, failed_, skipped_,
              skipped_ ? ": " : "", skip_reason_.c_str());
  if (failed_) return 1;
  return skipped_ || !passed_ ? 77 : 0;
}

}  // namespace gpubench
