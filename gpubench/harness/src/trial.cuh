// One variant in one case: a first launch, the timed ones, and those that test what timing cannot.
#pragma once

#include "fence.cuh"
#include "own_buffers.cuh"
#include "problem.cuh"

// NVIDIA's runtime wheel has these functions but not their header.
extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);

namespace gpubench::detail {

class Trial : private Work {
 public:
  Trial(Session& session, Answers& answers, const gpubench_variant& variant)
      : session_(session), answers_(answers), variant_(variant) {
    result_.variant = variant.name;
    result_.baseline = variant.baseline;
    result_.on_gpu = subject_.on_gpu();
    if (!variant.reference) result_.tolerance = variant.tolerance;
    if (variant.bytes > 0) result_.bytes = variant.bytes;
    if (variant.flops > 0) result_.flops = variant.flops;
  }

  Result run() {
    try {
      measure();
      result_.status = "passed";
      for (const std::string& warning : session_.warnings) warn(warning);
    } catch (const Skip& skip) {
      give_no_figure("skipped", skip.what());
    } catch (const Failure& failure) {
      give_no_figure("failed", failure.what() + how_to_repeat());
      session_.guards.overrun();  // mended, so that the next variant is not blamed
    }
    session_.warnings.clear();
    return result_;
  }

 private:
  // A doubt that rests on a time must come up this often in a row, since one time can be unlucky.
  static constexpr int kTries = 6;

  void measure() {
    if (result_.on_gpu && !session_.device().present()) throw Skip(session_.device().absence);
    if (!variant_.check && !variant_.reference)
      throw Failure("has no check, and so gets no figure");
    if (!std::isfinite(variant_.tolerance)) throw Failure("its tolerance is not a finite number");
    subject_.settle("setting up");
    if (result_.on_gpu) {
      stopwatch_.emplace(session_.equipment(), session_.pacer, static_cast<Work&>(*this),
                         subject_.stream());
      fence_.emplace(session_.equipment(), subject_.stream());
    }
    try {
      variant_.reference ? begin_with_reference() : begin_with_own_buffers();
      if (session_.settings.profile) return profile();
      time();
      problem_ ? try_fresh_inputs() : look_for_stray_work();
      checker_->conclude();
    } catch (const Mismatch&) {
      mismatched_ = true;
      if (fence_) look_for_stray_work();  // which would be the cause
      throw;
    }
    if (outputs_guarded()) subject_.passed("guards");
    if (streams_joined_) subject_.passed("all-streams");
    if (result_.on_gpu && !fence_->works())
      warn("other streams were not watched: that takes a driver for CUDA 12.5 or later");
  }

  // ---- The first launch is not gated: it may compile, tune, allocate or capture a graph.

  void begin_with_reference() {
    auto problem = std::make_unique<Problem>(subject_, answers_);
    problem_ = problem.get(), checker_ = std::move(problem);
    problem_->ensure_loaded(GPUBENCH_TIMED_SEED);
    reset(), begin(), launch();
    if (result_.on_gpu) check_cuda(cudaGetLastError(), "launching");
    checker_->inspect();
    judge_first_launch();
    checker_->judge();
    if (variant_.poison) checker_->prepare(), subject_.settle("setting up");
  }

  void begin_with_own_buffers() {
    subject_.call(variant_.poison);
    reset();
    queue_memory_checks();
    subject_.settle("setting up");
    judge_memory("its set-up ");
    launch();
    if (result_.on_gpu) check_cuda(cudaGetLastError(), "launching");
    judge_first_launch();
    subject_.verify("");
    checker_ = checker_of_own_buffers(subject_);
    subject_.call(variant_.poison);
    subject_.settle("setting up");
  }

  void judge_first_launch() {
    queue_memory_checks();
    subject_.settle("running");
    judge_memory();
  }

  // ---- The timed launches

  void time() {
    sampling_ = true;
    Timing timing = result_.on_gpu ? time_on_gpu() : time_on_cpu();
    sampling_ = false;
    Timing& so_far = result_.timing;
    so_far.method = timing.method, so_far.samples = timing.samples;
    so_far.warnings.insert(so_far.warnings.begin(), timing.warnings.begin(), timing.warnings.end());
    so_far.caveats.insert(so_far.caveats.begin(), timing.caveats.begin(), timing.caveats.end());
  }

  Timing time_on_gpu() {
    Sampler sampler(*stopwatch_, session_.conditions());
    Timing timing = variant_.kind == GPUBENCH_UNGATED ? sampler.ungated() : sampler.gated();
    if (!timing.saw_work) throw Failure("queued no work on the stream that is timed");
    // Writes may still be in L2 when the kernel ends.
    const double moved = variant_.bytes - session_.device().l2_bytes;
    const double peak = session_.device().peak_bytes_per_s;
    if (peak > 0 && moved / (median(timing.samples) * 1e-6) > peak)
      timing.warnings.push_back(
          "faster than the GPU's memory: the bytes are overstated, or some of the work is not "
          "done");
    return timing;
  }

  Timing time_on_cpu() {
    constexpr double kBudgetUs = 30'000, kWithChecksS = 0.1, kPatienceS = 1;
    Timing timing{"wall", {}, {}, {}};
    const double began = SystemClock::now();
    for (double spent = 0; timing.samples.size() < kMaxSamples;) {
      timing.samples.push_back(once_on_cpu());
      spent += timing.samples.back();
      const double elapsed = SystemClock::now() - began;
      if (timing.samples.size() <= kSampledLaunches ? elapsed > kPatienceS
                                                    : spent > kBudgetUs || elapsed > kWithChecksS)
        break;
    }
    return timing;
  }

  double once_on_cpu() {
    reset(), begin();
    const double from = SystemClock::now();
    launch();
    const double to = SystemClock::now();
    end(), finished();
    return std::round((to - from) * 1e9) / 1e3;
  }

  void profile() {
    if (!result_.on_gpu) return;
    stopwatch_->prepare();
    subject_.settle("clearing L2");
    check_cuda(cudaProfilerStart(), "cudaProfilerStart");
    launch();
    const cudaError_t status = cudaDeviceSynchronize();
    cudaProfilerStop();
    check_cuda(status, "running");
  }

  // ---- The launches after them

  // Two launches in a row on inputs that have just changed, so that a variant which works only
  // in some of its calls cannot be lucky in both.
  void try_fresh_inputs() {
    subject_.perform([&] { queue_memory_checks(); });
    judge_memory();
    const uint64_t seed = session_.settings.fresh_seed;
    problem_->load(seed), problem_->poison_with(kHighPoison);
    const bool fresh = problem_->inputs_differ_from(GPUBENCH_TIMED_SEED);
    const double first = audited_launch();
    if (fresh) subject_.passed("fresh-inputs"), look_for_replay(seed, first);
    if (!fresh) warn("not checked on fresh inputs: two seeds gave the same ones");
    problem_->load(GPUBENCH_TIMED_SEED), problem_->poison_with(kLowPoison);
    look_for_stray_work();
    result_.seed = seed;
  }

  // A variant that looks its answer up is right on any input, but slow the first time it sees one.
  void look_for_replay(uint64_t seed, double first) {
    const std::vector<std::string>& caveats = result_.timing.caveats;
    for (const char* doubt : {"not-corrected", "upper-bound"})
      if (std::count(caveats.begin(), caveats.end(), doubt)) return;
    const auto much_slower = [&](double a, double b) {
      return result_.on_gpu ? a > 1.5 * b + 5 : a > 3 * b + 50;
    };
    for (int tries = 1; much_slower(first, median(result_.timing.samples)); ++tries) {
      problem_->load(seed);
      const double again = audited_launch();
      if (!much_slower(first, again)) break;  // these inputs just take longer
      if (tries == kTries)
        throw Failure("keeps its answers: it takes " + decimal(first, 3) +
                      " us on new inputs, and " + decimal(again, 3) +
                      " us on inputs that it has seen");
      // Twice, so that this launch too follows the generator, and not the reference.
      ++seed, problem_->load(seed), problem_->load(seed);
      first = audited_launch();
    }
    if (!std::isnan(first)) subject_.passed("no-replay");
  }

  void look_for_stray_work() {
    probing_ = fence_ && fence_->works();
    double least = INFINITY;
    for (int tries = 0; tries < kTries; ++tries) {
      const double us = audited_launch();
      if (!probing_) return;
      if (std::isnan(us)) {
        if (mismatched_) return;  // perhaps it waits for the GPU, and it has failed already
        continue;
      }
      least = std::fmin(least, fence_->overhang());
      if (least <= 3 + 0.01 * us) return void(streams_joined_ = true);
    }
    if (std::isfinite(least))
      throw Failure("leaves work on another stream that ends " + decimal(least, 3) +
                    " us after the timed stream's; make the timed stream wait for it");
  }

  // One launch as the samples were taken, with every check. Its time, or NaN if it has none.
  double audited_launch() {
    audited_ = true;
    if (!result_.on_gpu) return once_on_cpu();
    if (!gated()) return stopwatch_->ungated().sample;
    if (result_.timing.method == "watched") {
      const Watched run = stopwatch_->watched();
      return run.valid ? run.span - run.away : NAN;
    }
    const Burst burst = stopwatch_->burst(1);
    return burst.samples.empty() ? NAN : burst.samples[0];
  }

  bool gated() const { return variant_.kind == GPUBENCH_GPU && result_.timing.method != "ungated"; }

  // ---- The steps of one launch

  void reset() override {
    if (checker_) checker_->prepare();
    subject_.call(variant_.reset);
  }

  void begin() override {
    if (fence_) fence_->hold_back();
    if (sampling_ && !sampled_from_) sampled_from_ = SystemClock::now();
  }

  void launch() override { subject_.call(variant_.launch); }

  void end() override {
    if (probing_) fence_->probe(gated());
    if (checker_) checker_->inspect();
    if (audited_) queue_memory_checks();
  }

  void finished() override {
    pulse();
    if (sampling_) note_sampled(std::exchange(sampled_from_, 0), SystemClock::now());
    if (audited_) judge_memory();
    if (checker_ && !mismatched_) checker_->judge();
  }

  // ---- Guards and inputs

  void queue_memory_checks() {
    if (result_.on_gpu) session_.guards.queue_search(subject_.stream());
    if (problem_) problem_->queue_fingerprints();
  }

  void judge_memory(const char* who = "") {
    const std::string overrun = session_.guards.found();
    if (!overrun.empty()) throw Failure(who + overrun);
    if (problem_) problem_->judge_inputs();
  }

  bool outputs_guarded() const {
    return variant_.array_count &&
           std::all_of(subject_.begin(), subject_.end(), [&](const gpubench_array& array) {
             return !is_output(array) || session_.guards.cover(written(array).data);
           });
  }

  // ---- The result

  // Spans are joined across rests too short for a GPU's clocks to change.
  void note_sampled(double from, double to) {
    constexpr double kShortRestS = 0.25;
    if (result_.sampled.empty() || from - result_.sampled.back()[1] > kShortRestS)
      result_.sampled.push_back({from, to});
    result_.sampled.back()[1] = to;
  }

  void warn(const std::string& warning) { result_.timing.warnings.push_back(warning); }

  void give_no_figure(const char* status, const std::string& reason) {
    result_.status = status, result_.reason = reason;
    result_.timing = {}, result_.checks.clear(), result_.sampled.clear();
  }

  std::string how_to_repeat() const {
    if (!result_.seed) return "";
    const std::string seed = std::to_string(*result_.seed);
    if (*result_.seed == GPUBENCH_TIMED_SEED)
      return mismatched_ ? " (seed " + seed + ", which every run uses)" : "";
    return " (fresh inputs of seed " + seed + "; to repeat them, bench with --seed " + seed + ")";
  }

  Session& session_;
  Answers& answers_;
  const gpubench_variant& variant_;
  Result result_;
  const Subject subject_{session_, variant_, result_};
  std::optional<GpuStopwatch> stopwatch_;
  std::optional<Fence> fence_;
  std::unique_ptr<Checker> checker_;
  Problem* problem_ = nullptr;  // the checker, in a bench with a reference
  bool sampling_ = false, audited_ = false, probing_ = false;  // what the next launches are for
  bool mismatched_ = false, streams_joined_ = false;
  double sampled_from_ = 0;
};

}  // namespace gpubench::detail
