// Keeps a program's share of the GPU's time at its duty.
#pragma once

#include <sys/resource.h>
#include <time.h>

#include <cmath>

namespace gpubench::detail {

// All in seconds.
struct SystemClock {
  static double now() { return read(CLOCK_MONOTONIC); }

  // Children count, since Triton compiles in them.
  static double cpu() {
    rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return read(CLOCK_PROCESS_CPUTIME_ID) + children.ru_utime.tv_sec + children.ru_stime.tv_sec +
           (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1e-6;
  }

  // A signal cuts it short, which lets Python see a Ctrl-C.
  static void sleep(double seconds) {
    const timespec span{static_cast<time_t>(seconds),
                        static_cast<long>(std::fmod(seconds, 1) * 1e9)};
    nanosleep(&span, nullptr);
  }

  static double read(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
  }
};

// Work that held the GPU for t puts the next off until t / duty after it began. Time spent on the
// CPU counts as rest, but rest is not saved up.
template <class Clock = SystemClock>
class Pacer {
 public:
  explicit Pacer(double duty) : duty_(duty) { mark(); }

  // For work that has just ended and whose time on the GPU is known.
  void charge(double seconds) {
    ready_at_ = std::fmax(ready_at_, Clock::now() - seconds) + seconds / duty_;
    mark();
  }

  // For the user's own calls since the last charge or rest, which the harness cannot see. A paced
  // program sleeps while it waits for the GPU, so the wait is the time that it was off the CPU.
  // Two processes that both have work take equal turns, so the other lost at most half of that.
  void charge_waits() { charge(std::fmax(0, off_cpu() - marked_) / 2); }

  void rest() {
    const double left = ready_at_ - Clock::now();
    if (duty_ < 1 && left > 0) Clock::sleep(left);
    mark();
  }

 private:
  static double off_cpu() { return Clock::now() - Clock::cpu(); }
  void mark() { marked_ = off_cpu(); }

  double duty_, ready_at_ = 0, marked_ = 0;
};

}  // namespace gpubench::detail
