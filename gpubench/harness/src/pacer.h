// Decides when a program may use the GPU: within its duty, and in the other processes' gaps.
// It knows no CUDA, so tests can give it a model. Times are in seconds.
#pragma once

#include "clock.h"

namespace gpubench::detail {

struct Lookout {
  // Whether no other process has used the GPU since this one last did. Asking counts as using it.
  virtual bool undisturbed() = 0;
  // Told when the pacer gives up waiting for gaps, and when it starts to wait again.
  virtual void gaps_come(bool) = 0;
  virtual ~Lookout() = default;
};

// Work that held the GPU for t is paid for by t / duty of time, its own included.
template <class Clock = SystemClock>
class Pacer {
 public:
  // What another process that has work loses, beyond ours, when we take a turn or only look.
  static constexpr double kTurnCost = 200e-6, kLookCost = 300e-6;
  // A gap is this long at least, which the pause between two steps of a server is not.
  static constexpr double kShortestGap = 0.015;
  static constexpr double kLookEvery = 0.03, kLookWithoutPatienceEvery = 0.4;
  // Waiting uses patience up, and time in a gap earns it back. So gaps are waited for as long as
  // they are a quarter of the time, and a few short ones cannot hold a program up for long.
  static constexpr double kMostPatience = 3, kPatienceEarned = 3;
  // Rest that can be saved for the next gap, so that waiting for it is not time lost.
  static constexpr double kMostSaved = 1;

  explicit Pacer(double duty) : duty_(duty) { mark(); }

  // Without this, the pacer keeps to its duty alone. `gapless` says that an earlier program of the
  // job has waited in vain.
  void seek_gaps(Lookout& lookout, bool gapless) {
    lookout_ = &lookout;
    patience_ = gapless ? 0 : kMostPatience;
  }

  // Whether the last rest ended in a gap.
  bool in_gap() const { return in_gap_; }

  // For work that has just ended and whose time on the GPU is known.
  void charge(double seconds) {
    used_at_ = Clock::now();
    const double saved = patience_ > 0 ? kMostSaved : 0;
    paid_until_ = std::fmax(paid_until_, used_at_ - seconds - saved) + seconds / duty_;
    mark();
  }

  void charge_turn(double seconds) { charge(seconds + (in_gap_ ? 0 : kTurnCost)); }

  // For the user's own calls since the last charge or rest, which the harness cannot see. A paced
  // program sleeps while it waits for the GPU, so the wait is the time that it was off the CPU.
  // Two processes that both have work take equal turns, so outside a gap half of that was ours.
  void charge_waits() { charge(std::fmax(0, off_cpu() - marked_) / (in_gap_ ? 1 : 2)); }

  void rest() {
    if (duty_ < 1 && sleep_until(paid_until_) && lookout_) find_gap();
    mark();
  }

 private:
  void find_gap() {
    if (patience_ <= 0) {
      const bool due = Clock::now() >= looked_at_ + kLookWithoutPatienceEvery;
      if (due && sleep_until(used_at_ + kShortestGap) && look()) lookout_->gaps_come(true);
      return;
    }
    if (in_gap_ && look()) return;
    while (patience_ > 0) {
      const double began = Clock::now();
      const double next_look = std::fmax(used_at_ + kShortestGap, looked_at_ + kLookEvery);
      if (!sleep_until(std::fmax(paid_until_, next_look))) return;
      patience_ = std::fmax(0, patience_ - (Clock::now() - began));
      if (look()) return;
    }
    lookout_->gaps_come(false);
  }

  bool look() {
    const double quiet_since = in_gap_ ? looked_at_ : used_at_;
    in_gap_ = lookout_->undisturbed();
    looked_at_ = Clock::now();
    if (!in_gap_) return charge(kLookCost), false;
    patience_ = std::fmin(kMostPatience, patience_ + kPatienceEarned * (looked_at_ - quiet_since));
    return true;
  }

  // False if a signal cut it short.
  static bool sleep_until(double time) {
    const double left = time - Clock::now();
    return left <= 0 || Clock::sleep(left);
  }

  static double off_cpu() { return Clock::now() - Clock::cpu(); }
  void mark() { marked_ = off_cpu(); }

  double duty_, marked_ = 0;
  double paid_until_ = Clock::now(), used_at_ = Clock::now(), looked_at_ = 0, patience_ = 0;
  bool in_gap_ = false;
  Lookout* lookout_ = nullptr;
};

}  // namespace gpubench::detail
