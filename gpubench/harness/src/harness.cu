// The C interface. Its parts are headers, so that nvcc starts once for all of them.
#include <gpubench/harness.h>

#include "trial.cuh"

namespace gpubench::detail {
namespace {

// Never destroyed, since a static Buffer may be freed after it would be.
Session& session() {
  static Session& instance = *new Session;
  return instance;
}

// A bench from gpubench_begin to gpubench_end.
class Run {
 public:
  void begin(int cases) {
    const Device& device = session().device();
    cases_ = cases;
    began_ = SystemClock::now();
    reporter_.start(cases, device.present() ? estimate_s() : NAN, device);
  }

  bool begin_case(const std::string& name) {
    case_ = name;
    if (!fault_.empty()) return report("", false, "skipped", fault_), false;
    // Taken first, so that the case's own needs are weighed against what is really left.
    try {
      if (session().device().present()) session().equipment();
    } catch (const Skip& skip) {
      return report("", false, "skipped", std::string("clearing L2 ") + skip.what()), false;
    } catch (const Failure& failure) {
      return report("", false, "failed", failure.what()), false;
    }
    return true;
  }

  void measure(const gpubench_variant& variant) {
    if (!fault_.empty()) return report(variant.name, variant.baseline, "skipped", fault_);
    const std::string key = case_ + '\n' + variant.name;
    if (std::find(measured_.begin(), measured_.end(), key) != measured_.end())
      return report(variant.name, variant.baseline, "failed",
                    "an earlier case and variant have the same names");
    measured_.push_back(key);
    if (session().settings.announces_trials) reporter_.trial(case_, variant.name);
    report(Trial(session(), answers_, variant).run());
  }

  void report(const char* variant, bool baseline, const char* status, const std::string& reason) {
    Result result;
    result.variant = variant, result.baseline = baseline;
    result.status = status, result.reason = reason;
    report(result);
  }

  void end_case() {
    answers_ = {};
    const std::string overrun = session().guards.overrun();
    if (!overrun.empty()) report("", false, "failed", "the case " + overrun);
    session().pace();
    ++done_;
    reporter_.progress(done_, cases_, (SystemClock::now() - began_) / done_ * (cases_ - done_));
  }

  int end() const {
    if (failed_) return 1;
    if (passed_) return 0;
    Reporter::print("nothing was timed: " +
                    (skip_reason_.empty() ? "no case and variant is selected" : skip_reason_));
    return 77;
  }

 private:
  void report(const Result& result) {
    passed_ |= result.status == "passed";
    if (result.status == "skipped" && skip_reason_.empty()) skip_reason_ = result.reason;
    if (result.status == "failed") failed_ = true, notice_fault(result);
    reporter_.result(case_, result);
  }

  // After a fault such as an illegal address every CUDA call fails, which is not the others' doing.
  void notice_fault(const Result& result) {
    if (!fault_.empty() || !session().device().present()) return;
    cudaDeviceSynchronize();
    cudaGetLastError();
    if (cudaDeviceSynchronize() != cudaSuccess)
      fault_ = "the GPU is unusable since " + (result.variant.empty() ? "set-up" : result.variant) +
               " failed at " + case_;
  }

  // A case's variants are unknown until it runs, so this assumes a common one.
  double estimate_s() const {
    constexpr double kVariants = 2, kSetUpGpuSeconds = 0.02, kSetUpCpuSeconds = 0.05;
    const double gpu_s = kVariants * session().conditions().budget() * 1e-6 + kSetUpGpuSeconds;
    return cases_ * (gpu_s / session().settings.duty + kSetUpCpuSeconds);
  }

  Reporter reporter_{session().settings.descriptor};
  int cases_ = 0, done_ = 0;
  double began_ = 0;
  bool passed_ = false, failed_ = false;
  std::string case_, skip_reason_, fault_;
  std::vector<std::string> measured_;
  Answers answers_;
};

Run& run() {
  static Run instance;
  return instance;
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

bool reportable(const char* variant) { return !*variant || gpubench_variant_selected(variant); }

}  // namespace
}  // namespace gpubench::detail

using namespace gpubench::detail;

const char* gpubench_gpu_absence() { return or_null(session().device().absence); }
void* gpubench_stream() { return session().stream(); }
void gpubench_pace() { session().pace(); }
void gpubench_explain(const char* reason) { session().explanation = reason; }
void gpubench_warn(const char* warning) { session().warnings.push_back(warning); }

const char* gpubench_allocate(void** data, size_t bytes, int on_gpu, const char* name) {
  static std::string why;
  try {
    *data = session().guards.allocate(bytes, on_gpu, name);
    return nullptr;
  } catch (const std::exception& error) {
    return (why = error.what()).c_str();
  }
}

void gpubench_free(void* data) {
  if (data) session().guards.free(data);
}

const char* gpubench_overrun() {
  static std::string overrun;
  return or_null(overrun = session().guards.overrun());
}

void gpubench_test_failed(const char* name, const char* reason) {
  Reporter(session().settings.descriptor).test_failed(name, reason);
}

const char* gpubench_memory_refusal(size_t bytes) {
  static std::string refusal;
  return or_null(refusal = session().refusal(bytes));
}

// A profiler replays each kernel dozens of times, so it gets only the first case that matches.
int gpubench_case_selected(const char* name) {
  if (!session().settings.cases.selects(name)) return 0;
  static const std::string first = name;
  return !session().settings.profile || first == name;
}

int gpubench_variant_selected(const char* name) {
  return session().settings.variants.selects(name);
}

void gpubench_begin(int cases) { (run() = Run()).begin(cases); }
int gpubench_begin_case(const char* name) { return run().begin_case(name); }
void gpubench_end_case() { run().end_case(); }
int gpubench_end() { return run().end(); }

void gpubench_measure(const gpubench_variant* given) {
  gpubench_variant variant{};
  std::memcpy(&variant, given, std::min(given->size, sizeof variant));
  if (!variant.name || !*variant.name || !variant.launch)
    run().report("", false, "failed", "a variant needs its size, a name and a launch");
  else if (gpubench_variant_selected(variant.name))
    run().measure(variant);
}

void gpubench_skip(const char* variant, int baseline, const char* reason) {
  if (reportable(variant)) run().report(variant, baseline, "skipped", reason);
}

void gpubench_fail(const char* variant, int baseline, const char* reason) {
  if (reportable(variant)) run().report(variant, baseline, "failed", reason);
}
