// The pacer, on a model of time and of another process that is busy and idle by turns.
#include <gpubench/test.cuh>

#include <algorithm>
#include <vector>

#include "pacer.h"

using namespace gpubench::detail;
using gpubench::expect;

struct Clock {
  static inline double wall = 100, busy = 0;
  static double now() { return wall; }
  static double cpu() { return busy; }
  static bool sleep(double seconds) { return wall += seconds, true; }
  static void compute(double seconds) { wall += seconds, busy += seconds; }
};

void expect_rest(Pacer<Clock>& pacer, double seconds) {
  const double before = Clock::wall;
  pacer.rest();
  gpubench::expect_within(std::fabs(Clock::wall - before - seconds), 1e-9, "the rest");
}

void test_pacer(gpubench::Tests& tests) {
  tests.cpu("at 5% a millisecond of work earns 19 of rest, and debts add up", [] {
    Pacer<Clock> pacer(0.05);
    Clock::sleep(0.001), pacer.charge(0.001), expect_rest(pacer, 0.019);
    for (int i = 0; i < 2; ++i) Clock::sleep(0.001), pacer.charge(0.001);
    expect_rest(pacer, 0.038);
  });
  tests.cpu("time on the CPU counts as rest, but is not saved up", [] {
    Pacer<Clock> pacer(0.05);
    Clock::compute(60), Clock::sleep(0.001), pacer.charge(0.001);
    Clock::compute(0.009), expect_rest(pacer, 0.010);
  });
  tests.cpu("set-up pays for its waits, not for its computing or its rests", [] {
    Pacer<Clock> pacer(0.05);
    Clock::compute(5), Clock::sleep(0.020), pacer.charge_waits(), expect_rest(pacer, 0.190);
    pacer.charge_waits(), expect_rest(pacer, 0);
  });
  tests.cpu("at full duty there is no rest", [] {
    Pacer<Clock> pacer(1);
    pacer.charge(1), pacer.charge(1), expect_rest(pacer, 0);
  });
}

struct Neighbour : Lookout {
  double busy, idle, began = Clock::wall, used = began;
  int looks_while_busy = 0;
  std::vector<bool> told;

  Neighbour(double busy, double idle) : busy(busy), idle(idle) {}

  // How long it has been idle, or something negative.
  double idle_for() const { return std::fmod(Clock::wall - began, busy + idle) - busy; }

  bool undisturbed() override {
    const bool result = !busy || idle_for() >= Clock::wall - used;
    looks_while_busy += idle_for() < 0;
    used = Clock::wall;
    return result;
  }

  void gaps_come(bool come) override { told.push_back(come); }
};

struct Played {
  double seconds, on_gpu;
  double amid_work;  // the share of launches that began while the neighbour was busy
  double most_in_a_second;
};

// Launches of `work` seconds at a duty of 5%, with `cpu` seconds of computing after each.
Played play(Neighbour& neighbour, int launches, double work, double cpu = 0, bool gapless = false) {
  Pacer<Clock> pacer(0.05);
  pacer.seek_gaps(neighbour, gapless);
  Played played{-Clock::wall, launches * work, 0, 0};
  std::vector<double> starts;
  for (int i = 0; i < launches; ++i) {
    pacer.rest();
    starts.push_back(Clock::wall);
    played.amid_work += (neighbour.idle_for() < 0) / static_cast<double>(launches);
    const auto recent = starts.end() - std::lower_bound(starts.begin(), starts.end(), Clock::wall - 1);
    played.most_in_a_second = std::fmax(played.most_in_a_second, recent * work);
    Clock::sleep(work), pacer.charge_turn(work), neighbour.used = Clock::wall;
    Clock::compute(cpu);
  }
  pacer.rest();
  played.seconds += Clock::wall;
  return played;
}

// What pacing alone takes.
double paced(int launches, double work) { return launches * (work + Pacer<>::kTurnCost) / 0.05; }

void test_gaps(gpubench::Tests& tests) {
  tests.cpu("beside a process that rests half the time, all work starts in its gaps", [] {
    for (double work : {0.0002, 0.001, 0.02}) {
      Neighbour neighbour(0.5, 0.5);
      const int launches = 2 / work;
      const Played played = play(neighbour, launches, work);
      expect(played.amid_work == 0 && neighbour.told.empty(), "no launch amid its work");
      const double looking = neighbour.looks_while_busy * Pacer<>::kLookCost;
      expect(played.on_gpu + looking <= 0.05 * played.seconds, "the duty, looks included");
      expect(played.seconds < 1.15 * paced(launches, work), "no time lost, but for the looks");
    }
  });
  tests.cpu("the duty holds while the other process is idle, and little is saved up", [] {
    Neighbour asleep(0, 1), napping(2.5, 5);
    const Played played = play(asleep, 2'000, 0.001);
    gpubench::expect_within(std::fabs(played.on_gpu / played.seconds - 0.05), 1e-3, "the share");
    expect(play(napping, 2'000, 0.001).most_in_a_second <= 0.102, "two seconds' worth at most");
  });
  tests.cpu("a program that mostly computes keeps to the gaps too", [] {
    Neighbour neighbour(0.5, 0.5);
    expect(play(neighbour, 300, 0.001, 0.2).amid_work == 0, "no launch amid its work");
  });
  tests.cpu("when no gap comes, a program waits once, and says so", [] {
    for (bool told_so : {false, true}) {
      Neighbour neighbour(1e6, 0);
      const Played played = play(neighbour, 1'000, 0.001, 0, told_so);
      const double lost = played.seconds - 1.015 * paced(1'000, 0.001);
      gpubench::expect_within(std::fabs(lost - (told_so ? 0 : 3)), 0.2, "the wait");
      expect(played.most_in_a_second <= 0.05, "no rest saved up");
      expect(neighbour.told == std::vector<bool>(!told_so, false), "one word of it");
    }
  });
  tests.cpu("the pause between two steps is no gap", [] {
    Neighbour neighbour(0.018, 0.005);
    play(neighbour, 1'000, 0.001);
    expect(neighbour.told == std::vector{false}, "no gap to be seen");
  });
  tests.cpu("gaps are used again once they come", [] {
    for (double work : {0.0001, 0.001}) {  // the first rests for less than the shortest gap
      Neighbour neighbour(0.5, 0.5);
      const Played played = play(neighbour, 2 / work, work, 0, true);
      expect(played.amid_work < 0.02 && neighbour.told.back(), "few launches amid its work");
    }
  });
  tests.cpu("rare short gaps do not hold a program up", [] {
    Neighbour neighbour(2.4, 0.1);
    const Played played = play(neighbour, 2'000, 0.001, 0.01);
    expect(played.seconds < 1.15 * paced(2'000, 0.001) + 3, "about the time of pacing alone");
  });
  tests.cpu("in a gap set-up pays for all of its waits, and a launch for no turn", [] {
    Neighbour asleep(0, 1);
    Pacer<Clock> pacer(0.05);
    pacer.seek_gaps(asleep, false);
    const double began = Clock::wall;
    pacer.rest(), Clock::sleep(0.020), pacer.charge_waits(), pacer.charge_turn(0.001), pacer.rest();
    gpubench::expect_within(std::fabs(Clock::wall - began - 0.42), 1e-9, "the rest");
  });
}

int main() {
  gpubench::Tests tests;
  test_pacer(tests), test_gaps(tests);
  return tests.finish();
}
