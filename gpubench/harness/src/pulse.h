// Tells a runner that looks out for hangs that the harness still has control.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "settings.h"

namespace gpubench::detail {

// `quiet_s` is how long the caller is about to be quiet on purpose, as when it rests.
inline void pulse(double quiet_s = 0) {
  constexpr double kEveryS = 0.2;
  static const int descriptor =
      variable("GPUBENCH_PULSE") == "1" ? static_cast<int>(number("GPUBENCH_FD", -1, 0, 1e9)) : -1;
  static double vouched_until = 0;
  if (descriptor < 0) return;
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  const double until = std::chrono::duration<double>(now).count() + quiet_s;
  if (until < vouched_until + kEveryS) return;
  vouched_until = until;
  dprintf(descriptor, "{\"event\": \"pulse\", \"quiet_ms\": %.0f}\n", quiet_s * 1e3);
}

}  // namespace gpubench::detail
