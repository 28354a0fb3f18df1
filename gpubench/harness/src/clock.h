// The host's clocks, as a type that tests can replace. All in seconds.
#pragma once

#include <sys/resource.h>
#include <time.h>

#include <cmath>

#include "pulse.h"

namespace gpubench::detail {

struct SystemClock {
  static double now() { return read(CLOCK_MONOTONIC); }

  // Children count, since Triton compiles in them.
  static double cpu() {
    rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return read(CLOCK_PROCESS_CPUTIME_ID) + children.ru_utime.tv_sec + children.ru_stime.tv_sec +
           (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1e-6;
  }

  // False if a signal cut it short, which lets Python see a Ctrl-C.
  static bool sleep(double seconds) {
    pulse(seconds);
    const timespec span{static_cast<time_t>(seconds),
                        static_cast<long>(std::fmod(seconds, 1) * 1e9)};
    return nanosleep(&span, nullptr) == 0;
  }

  static double read(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
  }
};

}  // namespace gpubench::detail
