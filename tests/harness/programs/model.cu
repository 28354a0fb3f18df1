// The sampler, on a model of a GPU that two processes take turns on.
#include <gpubench/test.cuh>

#include "device.cuh"
#include "sampling.h"

using namespace gpubench::detail;
using gpubench::expect;

// The turns are an H100's. Each use of the GPU begins a fresh one.
struct Model : Stopwatch {
  static constexpr double kTurn = 2'070, kClear = 40, kEvents = 2;
  double work, other = 2'490;
  double queueing = 15, watcher_delay = 0;
  int host_stalls = 0, unlucky_bursts = 0, launched = 0;
  bool waits = false, watcher_starves = false;
  double longest_burst = 0;
  // In a gap the other takes no turns, but for a short visit to some launches, after those spared.
  bool gap = false;
  int visited = 0, spared = 0;

  explicit Model(double work) : work(work) {}

  double away(double from, double length) const {
    return gap ? 0 : other * (std::floor((from + length) / kTurn) - std::floor(from / kTurn));
  }

  Burst burst(int launches) override {
    launched += launches;
    Burst burst{{}, kEvents, launches * queueing, 0};
    if (waits || host_stalls-- > 0) return burst;
    double at = unlucky_bursts-- > 0 ? kTurn - kClear - 1 : burst.queueing;
    for (int i = 0; i < launches; ++i, at += kClear + work) {
      burst.samples.push_back(work + away(at + kClear, work));
      burst.cost += kClear + burst.samples.back();
    }
    longest_burst = std::fmax(longest_burst, burst.queueing + burst.cost);
    return burst;
  }

  Burst witnessed() override {
    Burst run = burst(1);
    if (run.samples.empty()) return run;
    if (spared-- <= 0 && visited-- > 0) run.samples[0] += 300;
    run.alone = run.samples[0] == work;
    return run;
  }

  bool in_gap() const override { return gap; }

  Watched watched() override {
    ++launched;
    const double length = work * (1 + watcher_delay), lost = away(queueing + kClear, length);
    return {!watcher_starves, length + lost, lost, length + kClear};
  }

  Single ungated() override { return ++launched, Single{work + 8, work + kClear}; }
};

constexpr Conditions kIdle{false, false, false, 5}, kShared{true, false, true, 5};

Timing time_on(Model& gpu, Conditions conditions) { return Sampler(gpu, conditions).gated(); }

bool warns(const Timing& timing, const std::string& start) {
  for (const std::string& warning : timing.warnings)
    if (warning.rfind(start, 0) == 0) return true;
  return false;
}

bool has_caveat(const Timing& timing, const std::string& code) {
  return std::count(timing.caveats.begin(), timing.caveats.end(), code) == 1;
}

void test_sampler(gpubench::Tests& tests) {
  tests.cpu("beside a busy process every length from 5 us to 20 ms reads true", [] {
    for (double work = 5; work < 20'000; work *= 1.07) {
      Model gpu(work);
      const Timing timing = time_on(gpu, kShared);
      gpubench::expect_within(std::fabs(median(timing.samples) / work - 1), 1e-9,
                              std::to_string(work));
      expect(timing.method == (gpu.away(55, work) > 0 ? "watched" : "burst"), "the right method");
      expect(warns(timing, "corrected") == (gpu.away(55, work) > 0), "a correction to be named");
      expect(has_caveat(timing, "corrected") == warns(timing, "corrected"), "its code");
      expect(!warns(timing, "only"), "no other doubt");
    }
  });
  tests.cpu("a burst fits in a turn, even if the host is slow to queue it", [] {
    for (double queueing : {15, 300})
      for (double work : {5, 100, 900}) {
        Model gpu(work);
        gpu.queueing = queueing;
        time_on(gpu, kShared);
        expect(gpu.longest_burst < Model::kTurn, "a burst within a turn");
      }
  });
  tests.cpu("on an idle GPU long work is not watched", [] {
    Model gpu(20'000);
    gpu.other = 0;
    const Timing timing = time_on(gpu, kIdle);
    expect(timing.method == "burst" && timing.samples.size() == 3, "three plain samples");
  });
  tests.cpu("paced, long work is launched twice", [] {
    Model gpu(20'000);
    time_on(gpu, kShared);
    expect(gpu.launched == 2, "a pilot and a sample");
  });
  tests.cpu("short work whose pilot met the end of a turn is still timed in bursts", [] {
    Model gpu(100);
    gpu.unlucky_bursts = 1;
    const Timing timing = time_on(gpu, kShared);
    expect(timing.method == "burst" && most(timing.samples) == 100, "clean bursts");
  });
  tests.cpu("a sample that holds the other's turn is dropped", [] {
    Model gpu(100);
    gpu.other = 600, gpu.unlucky_bursts = 3;
    expect(most(time_on(gpu, kShared).samples) == 100, "no long sample");
  });
  tests.cpu("work that the watcher delays or starves is given as an upper bound", [] {
    for (bool starves : {false, true}) {
      Model gpu(3'000);
      gpu.watcher_delay = 1, gpu.watcher_starves = starves;
      const Timing timing = time_on(gpu, kShared);
      expect(warns(timing, "only an upper bound") && least(timing.samples) >= 3'000, "a bound");
      expect(has_caveat(timing, "upper-bound"), "its code");
    }
  });
  tests.cpu("in a gap long work reads true, also if the watcher would delay it", [] {
    for (double work : {1'500, 3'000, 20'000}) {
      Model gpu(work);
      gpu.gap = true, gpu.watcher_delay = 1;
      const Timing timing = time_on(gpu, kShared);
      expect(timing.method == "burst" && timing.warnings.empty(), "no correction");
      expect(least(timing.samples) == work && most(timing.samples) == work, "true samples");
      expect(gpu.launched == static_cast<int>(timing.samples.size()), "no wasted launch");
    }
  });
  tests.cpu("a launch in a gap that the other visited is taken again", [] {
    for (double work : {1'200, 20'000}) {
      Model gpu(work);
      gpu.gap = true, gpu.visited = 3;
      const Timing timing = time_on(gpu, kShared);
      expect(most(timing.samples) == work && timing.warnings.empty(), "true samples");
    }
  });
  tests.cpu("too few samples from gaps are kept, with a warning", [] {
    Model gpu(20'000);
    gpu.gap = true, gpu.spared = 2, gpu.visited = 1'000;
    const Timing timing = time_on(gpu, {true, false, true, 1});
    expect(most(timing.samples) == 20'000 && warns(timing, "only 2 of 5"), "two, and a warning");
  });
  tests.cpu("work that no gap is long enough for is watched, after a few tries", [] {
    Model gpu(20'000);
    gpu.gap = true, gpu.visited = 1'000;
    expect(time_on(gpu, kShared).method == "watched", "the watcher");
    expect(gpu.launched <= kMaxDisturbed + 1, "few launches");
  });
  tests.cpu("if the other stays quiet for the watcher, work that it delays reads true", [] {
    Model gpu(3'000);
    gpu.other = 0, gpu.visited = 1, gpu.watcher_delay = 1;
    const Timing timing = time_on(gpu, kShared);
    expect(median(timing.samples) == 3'000 && timing.warnings.empty(), "the unwatched figure");
  });
  tests.cpu("work that waits for the GPU is timed ungated, and says what that costs", [] {
    Model gpu(100);
    gpu.waits = true;
    const Timing timing = time_on(gpu, kShared);
    expect(timing.method == "ungated", "ungated");
    expect(warns(timing, "includes launch latency") && warns(timing, "not corrected"), "warnings");
    expect(has_caveat(timing, "not-corrected"), "its code");
  });
  tests.cpu("one stall of the host is not mistaken for work that waits", [] {
    Model gpu(100);
    gpu.host_stalls = 1;
    expect(time_on(gpu, kShared).method == "burst", "bursts");
  });
  tests.cpu("under MPS nothing is corrected, and the result says so", [] {
    Model gpu(6'000);
    const Timing timing = time_on(gpu, {true, true, true, 5});
    expect(timing.method == "burst" && warns(timing, "not corrected: under MPS"), "a warning");
    expect(has_caveat(timing, "not-corrected"), "its code");
  });
}

void test_reserve(gpubench::Tests& tests) {
  constexpr size_t MiB = 1 << 20;
  tests.cpu("memory is refused, with the numbers, from the first byte too many", [] {
    expect(memory_refusal(5056 * MiB, 10240 * MiB, 5120 * MiB).empty(), "a fit");
    expect(memory_refusal(5056 * MiB + 1, 10240 * MiB, 5120 * MiB) ==
               "needs 5057 MiB of GPU memory; 10240 MiB are free, and 5120 MiB (plus 64 MiB of "
               "headroom) must stay so",
           "the numbers");
    expect(!memory_refusal(SIZE_MAX, 10240 * MiB, 5120 * MiB).empty(), "no overflow");
    expect(memory_refusal(MiB, MiB, 0).empty() && !memory_refusal(MiB + 1, MiB, 0).empty(),
           "all that is free without a reserve");
  });
}

int main() {
  gpubench::Tests tests;
  test_sampler(tests), test_reserve(tests);
  return tests.finish();
}
