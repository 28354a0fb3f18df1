// Chooses how to time a variant and how often. It knows no CUDA, so tests can give it a model.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace gpubench::detail {

// Times are in microseconds throughout.
struct Burst {
  std::vector<double> samples;  // none if the gate gave up before the host had queued them all
  double empty = 0;             // what two events read with nothing between them
  double queueing = 0;          // the host's time to queue it
  double cost = 0;              // the GPU's time, L2 clears included
  bool alone = false;           // a witness saw that no other process had the GPU meanwhile
};

struct Watched {
  bool valid = false;
  double span = 0;  // from the work's start to its end
  double away = 0;  // the part of that during which this process was off the GPU
  double cost = 0;
};

struct Single {
  double sample = 0, cost = 0;
};

// The ways to time one variant. Each paces itself, and clears L2 before each launch.
struct Stopwatch {
  virtual Burst burst(int launches) = 0;
  virtual Burst witnessed() = 0;  // of one launch, and only where processes take turns
  virtual Watched watched() = 0;
  virtual Single ungated() = 0;
  virtual bool in_gap() const = 0;  // whether the last of these began in the others' gap
  virtual ~Stopwatch() = default;
};

struct Timing {
  std::string method;
  std::vector<double> samples;
  std::vector<std::string> warnings, caveats;
  bool saw_work = true;

  // A warning that bears on a verdict has a code too, as in contract/caveats.py.
  Timing& caveat(const char* code, const char* warning) {
    caveats.push_back(code), warnings.push_back(warning);
    return *this;
  }
};

struct Conditions {
  bool shared = false, mps = false, paced = false;
  int processes = 1;

  bool takes_turns() const { return shared && !mps; }

  // The GPU's time that one process spends on one variant. Processes differ by more than samples
  // do, so more would buy little.
  double budget() const { return paced ? 6'000 : 20'000; }

  // For work that outlasts the budget: enough for 5 or 15 samples in the whole run.
  size_t least_samples() const { return ((paced ? 5 : 15) + processes - 1) / processes; }
};

constexpr int kMaxBurst = 32;
constexpr size_t kMaxSamples = 100;
// A turn on the GPU lasts about 2 ms, and the gate's wait for the host is part of it.
constexpr double kBurstWork = 1'000, kBurstQueueing = 500, kLongestInOneTurn = 1'400;
constexpr int kMaxSetbacks = 3, kMaxControls = 3, kMaxDisturbed = 6;

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

inline double least(const std::vector<double>& v) { return *std::min_element(v.begin(), v.end()); }
inline double most(const std::vector<double>& v) { return *std::max_element(v.begin(), v.end()); }

class Sampler {
 public:
  Sampler(Stopwatch& stopwatch, Conditions conditions) : watch_(stopwatch), on_(conditions) {}

  Timing gated() {
    const auto launch = [&] { return takes_turns() ? watch_.witnessed() : watch_.burst(1); };
    Burst pilot = launch();
    if (pilot.samples.empty()) pilot = launch();  // the host may just have been busy
    if (pilot.samples.empty()) return cannot_be_gated();
    return takes_turns() && pilot.samples[0] > kLongestInOneTurn ? in_gaps(pilot) : bursts(pilot);
  }

  Timing ungated() {
    Timing timing = start("ungated");
    for (double spent = 0; wants_more(timing, spent);) {
      const Single single = watch_.ungated();
      timing.samples.push_back(single.sample);
      spent += single.cost;
    }
    if (takes_turns())
      timing.caveat("not-corrected",
                    "not corrected: work that waits for the GPU also waits for the other process's "
                    "turns");
    return timing;
  }

 private:
  bool takes_turns() const { return on_.takes_turns(); }

  bool wants_more(const Timing& timing, double spent) const {
    const size_t taken = timing.samples.size();
    return taken < on_.least_samples() || (taken < kMaxSamples && spent < on_.budget());
  }

  Timing start(const char* method) const {
    Timing timing{method, {}, {}, {}};
    if (on_.shared && on_.mps)
      timing.caveat("not-corrected",
                    "not corrected: under MPS the other process runs at the same time");
    return timing;
  }

  Timing cannot_be_gated() {
    Timing timing = ungated();
    timing.warnings.push_back(
        "includes launch latency: the variant waits for the GPU, or is too "
        "slow to queue");
    return timing;
  }

  Timing bursts(Burst last) {
    Timing timing = start("burst");
    double spent = 0;
    if (last.cost > on_.budget() / 4) timing.samples = last.samples, spent = last.cost;
    std::vector<double> empties{last.empty};
    int launches = fitting(last);
    for (int setbacks = 0; wants_more(timing, spent);) {
      last = watch_.burst(launches);
      if (last.samples.empty()) {
        if (++setbacks == kMaxSetbacks) return cannot_be_gated();
        launches = 1;
        continue;
      }
      timing.samples.insert(timing.samples.end(), last.samples.begin(), last.samples.end());
      empties.push_back(last.empty);
      spent += last.cost;
      launches = fitting(last);
    }
    if (takes_turns()) drop_interrupted(timing);
    timing.saw_work = median(timing.samples) > median(empties) + 0.5;
    return timing;
  }

  // How many launches like those of `burst` fit in one turn.
  static int fitting(const Burst& burst) {
    const double share = std::max(burst.cost / kBurstWork, burst.queueing / kBurstQueueing);
    return static_cast<int>(std::clamp<double>(burst.samples.size() / share, 1, kMaxBurst));
  }

  // A sample that met the end of a turn holds the other process's turn too.
  static void drop_interrupted(Timing& timing) {
    std::vector<double>& samples = timing.samples;
    const size_t taken = samples.size();
    const double limit = 1.5 * least(samples) + 100;
    samples.erase(
        std::remove_if(samples.begin(), samples.end(), [=](double s) { return s > limit; }),
        samples.end());
    if (2 * samples.size() < taken) warn_of_few(timing, taken);
  }

  static void warn_of_few(Timing& timing, size_t of) {
    timing.warnings.push_back("only " + std::to_string(timing.samples.size()) + " of " +
                              std::to_string(of) + " samples ran undisturbed");
  }

  // Work that outlasts a turn needs no correction if it ran alone. One such sample is worth more
  // than any number of corrected ones.
  Timing in_gaps(const Burst& pilot) {
    Timing timing = start("burst");
    double spent = 0;
    int disturbed = 0;
    for (Burst last = pilot;; last = watch_.witnessed()) {
      if (!last.alone) {
        if (watch_.in_gap() && ++disturbed < kMaxDisturbed) continue;
        if (timing.samples.empty()) return watched(pilot);
        if (timing.samples.size() < on_.least_samples()) warn_of_few(timing, on_.least_samples());
        return timing;
      }
      if (timing.samples.empty() && last.samples[0] <= kLongestInOneTurn) return bursts(last);
      timing.samples.push_back(last.samples[0]);
      if (!wants_more(timing, spent += last.cost)) return timing;
    }
  }

  // The watcher takes a little of one SM, which delays a kernel that needs every SM whole. That
  // shows as watched spans that are all longer than the unwatched ones, turns and all.
  Timing watched(const Burst& pilot) {
    std::vector<double> spans, unwatched = pilot.samples;
    Timing timing = start("watched");
    const auto delayed = [&] {
      return least(spans) > most(unwatched) + 0.02 * least(timing.samples);
    };
    int failures = 0, controls = 1;
    const auto suspect = [&] { return controls < kMaxControls && delayed(); };

    for (double spent = 0; wants_more(timing, spent) || suspect();) {
      const Watched run = watch_.watched();
      if (!run.valid) {
        if (++failures == 2)
          return Timing{"burst", unwatched, {}, {}}.caveat("upper-bound", kUpperBound);
        continue;
      }
      timing.samples.push_back(run.span - run.away);
      spans.push_back(run.span);
      spent += run.cost;

      const bool pilot_was_unlucky = spans.size() == 1 && timing.samples[0] < kLongestInOneTurn;
      if (!pilot_was_unlucky && !suspect()) continue;
      ++controls;
      const Burst control = watch_.burst(1);
      if (control.samples.empty()) continue;
      if (control.samples[0] <= kLongestInOneTurn) return bursts(control);
      unwatched.push_back(control.samples[0]);
    }

    const bool took_turns = spans != timing.samples;
    if (!delayed()) {
      if (took_turns) timing.caveat("corrected", kCorrected);
      return timing;
    }
    if (median(unwatched) < median(timing.samples)) timing = {"burst", unwatched, {}, {}};
    if (took_turns) timing.caveat("upper-bound", kUpperBound);
    return timing;
  }

  // Each turn also empties the caches and the SMs, and no watcher can see what refilling costs.
  static constexpr const char* kCorrected =
      "corrected: the other process's turns are taken out, but not the cost of resuming after "
      "them, so a kernel that reuses L2 or fills the SMs reads high";
  static constexpr const char* kUpperBound =
      "only an upper bound: the work outlasts a turn on the shared GPU, and leaves no room for the "
      "thread that measures the other process's turns";

  Stopwatch& watch_;
  Conditions on_;
};

}  // namespace gpubench::detail
