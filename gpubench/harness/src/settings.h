// What the job runner tells a program through its environment.
#pragma once

#include <fnmatch.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace gpubench::detail {

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  for (size_t from = 0, to; from < text.size(); from = to + 1) {
    to = text.find(separator, from);
    if (to == std::string::npos) to = text.size();
    if (to > from) pieces.push_back(text.substr(from, to - from));
  }
  return pieces;
}

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// A value that cannot be read ends the program: running unpaced instead would hurt the service.
inline double number(const char* name, double unset, double least, double most) {
  const std::string text = variable(name);
  if (text.empty()) return unset;
  char* end;
  const double value = std::strtod(text.c_str(), &end);
  if (*end == '\0' && value >= least && value <= most) return value;
  std::fprintf(stderr, "%s is '%s'; it must be a number from %g to %g\n", name, text.c_str(), least,
               most);
  std::exit(2);
}

// Selects a name if there is no pattern, if one matches all of it, or if each word of one matches
// some word of it.
class Filter {
 public:
  explicit Filter(const std::string& lines) : patterns_(split(lines, '\n')) {}

  bool selects(const std::string& name) const {
    for (const std::string& pattern : patterns_)
      if (matches(pattern, name) || matches_by_word(pattern, name)) return true;
    return patterns_.empty();
  }

 private:
  // A name such as `tile[2]` selects itself, although as a pattern it would not.
  static bool matches(const std::string& pattern, const std::string& text) {
    return pattern == text || fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
  }

  static bool matches_by_word(const std::string& pattern, const std::string& name) {
    for (const std::string& wanted : split(pattern, ' ')) {
      bool found = false;
      for (const std::string& word : split(name, ' ')) found |= matches(wanted, word);
      if (!found) return false;
    }
    return true;
  }

  std::vector<std::string> patterns_;
};

inline double any_seed() { return 1 + std::random_device()() % 999'999'999; }

struct Settings {
  int descriptor = static_cast<int>(number("GPUBENCH_FD", -1, 0, 1e9));
  int processes = static_cast<int>(number("GPUBENCH_PROCESSES", 1, 1, 1e9));
  bool shared = number("GPUBENCH_SHARED", 0, 0, 1) != 0;
  bool mps = number("GPUBENCH_MPS", 0, 0, 1) != 0;
  bool gapless = number("GPUBENCH_GAPLESS", 0, 0, 1) != 0;
  bool profile = number("GPUBENCH_PROFILE", 0, 0, 1) != 0;
  bool announces_trials = number("GPUBENCH_TRIALS", 0, 0, 1) != 0;
  double duty = number("GPUBENCH_DUTY", 1, 1e-6, 1);
  size_t reserve = static_cast<size_t>(number("GPUBENCH_RESERVE", 0, 0, 1e18));
  uint64_t fresh_seed = static_cast<uint64_t>(number("GPUBENCH_SEED", any_seed(), 0, 4e9));
  // compute-sanitizer sets this. It finds stray reads too, but none that falls in a guard.
  bool sanitized = !variable("NV_SANITIZER_INJECTION_PORT_BASE").empty();
  Filter cases{variable("GPUBENCH_CASES")};
  Filter variants{variable("GPUBENCH_VARIANTS")};

  bool paced() const { return duty < 1; }
};

}  // namespace gpubench::detail
