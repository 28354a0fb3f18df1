// Reports to the job runner as JSON lines, or without one to a reader.
#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <optional>

#include "device.cuh"
#include "sampling.h"

namespace gpubench::detail {

constexpr int kFormat = 1;

struct Tolerance {
  std::string output;
  double atol, rtol;
};

struct Result {
  std::string variant;
  bool baseline = false, on_gpu = true;
  std::string status, reason;
  double error = NAN, tolerance = NAN, bytes = NAN, flops = NAN;
  Timing timing;
  std::vector<std::string> checks;  // as in docs/reference/checks.md
  std::vector<Tolerance> tolerances;
  std::optional<long long> seed;
  std::vector<std::array<double, 2>> sampled;  // from and to, by SystemClock::now
};

inline std::string decimal(double value, int digits) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*g", digits, value);
  if (char* comma = std::strchr(text, ',')) *comma = '.';  // a script may have set a locale
  return text;
}

namespace json {

inline std::string of(bool value) { return value ? "true" : "false"; }
inline std::string of(double value) { return std::isfinite(value) ? decimal(value, 9) : "null"; }
inline std::string of(long long value) { return std::to_string(value); }
inline std::string of(int value) { return std::to_string(value); }

inline std::string of(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    char escape[7];
    std::snprintf(escape, sizeof escape, "\\u%04x", c);
    if (c < ' ' || c == '"' || c == '\\')
      quoted += escape;
    else
      quoted += static_cast<char>(c);
  }
  return quoted + '"';
}
inline std::string of(const char* text) { return of(std::string(text)); }

// To the microsecond, on a machine that has been up for years.
inline std::string of(const std::array<double, 2>& span) {
  return '[' + decimal(span[0], 15) + ',' + decimal(span[1], 15) + ']';
}

template <class T>
std::string of(const std::vector<T>& values) {
  std::string list;
  for (const T& value : values) list += (list.empty() ? "" : ",") + of(value);
  return '[' + list + ']';
}

class Object {
 public:
  template <class T>
  Object& add(const std::string& key, const T& value) {
    return add_json(key, of(value));
  }
  Object& add_json(const std::string& key, const std::string& value) {
    members_ += (members_.empty() ? "" : ",") + of(key) + ':' + value;
    return *this;
  }
  std::string text() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

// A value is a number if it reads back as it was written, so `010` and `1.10` stay text.
inline std::string params(const std::string& case_name) {
  Object params;
  for (const std::string& word : split(case_name, ' ')) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    const std::string value = word.substr(equals + 1);
    const double real = std::atof(value.c_str());
    const bool numeric =
        value == of(std::atoll(value.c_str())) || (std::isfinite(real) && value == of(real));
    params.add_json(word.substr(0, equals), numeric ? value : of(value));
  }
  return params.text();
}

}  // namespace json

class Reporter {
 public:
  explicit Reporter(int descriptor) : descriptor_(descriptor) {}

  void start(int cases, double estimate_s, const Device& device) const {
    if (descriptor_ < 0)
      return print(std::to_string(cases) + (cases == 1 ? " case, " : " cases, ") +
                   (device.present() ? device.name : device.absence));
    json::Object card;
    card.add("name", device.name)
        .add("uuid", device.uuid)
        .add("sm_count", device.sm_count)
        .add("l2_bytes", static_cast<long long>(device.l2_bytes))
        .add("peak_bytes_per_s", device.peak_bytes_per_s);
    send(event("start")
             .add("format", kFormat)
             .add("cases", cases)
             .add("progress", true)
             .add("estimate_s", estimate_s)
             .add_json("device", device.present() ? card.text() : "null"));
  }

  void result(const std::string& name, const Result& result) const {
    if (descriptor_ < 0) return print(readable(name, result));
    const Timing& timing = result.timing;
    json::Object line = event("result");
    line.add("case", name)
        .add_json("params", json::params(name))
        .add("variant", result.variant)
        .add("baseline", result.baseline)
        .add("on", result.on_gpu ? "gpu" : "cpu")
        .add("status", result.status)
        .add("reason", result.reason)
        .add("error", result.error)
        .add("tolerance", result.tolerance)
        .add("bytes", result.bytes)
        .add("flops", result.flops);
    if (!timing.method.empty()) line.add("method", timing.method);
    if (result.seed) line.add("seed", *result.seed);
    json::Object tolerances;
    for (const auto& [output, atol, rtol] : result.tolerances)
      tolerances.add_json(output, json::Object().add("atol", atol).add("rtol", rtol).text());
    if (!result.tolerances.empty()) line.add_json("tolerances", tolerances.text());
    send(line.add("checks", result.checks)
             .add("sampled_s", result.sampled)
             .add("samples_us", timing.samples)
             .add("warnings", timing.warnings)
             .add("caveats", timing.caveats));
  }

  void trial(const std::string& name, const char* variant) const {
    if (descriptor_ >= 0) send(event("trial").add("case", name).add("variant", variant));
  }

  void test_failed(const char* name, const char* reason) const {
    if (descriptor_ < 0) return;
    send(event("test").add("status", "failed").add("case", name).add("reason", reason));
  }

  void progress(int done, int cases, double remaining_s) const {
    if (descriptor_ < 0) return;
    send(event("progress").add("done", done).add("cases", cases).add("remaining_s", remaining_s));
  }

  void gaps(bool come) const {
    if (descriptor_ >= 0) send(event("gaps").add("come", come));
  }

  static void print(const std::string& line) {
    std::puts(line.c_str());
    std::fflush(stdout);
  }

 private:
  static json::Object event(const char* kind) { return json::Object().add("event", kind); }

  static std::string readable(const std::string& name, const Result& result) {
    const Timing& timing = result.timing;
    std::string line = name + "  " + (result.variant.empty() ? "" : result.variant + "  ");
    if (timing.samples.empty())
      return line + result.status + (result.reason.empty() ? "" : ": " + result.reason);
    line += decimal(median(timing.samples), 5) + " us  (" + timing.method + ", " +
            std::to_string(timing.samples.size()) + " samples, error " + decimal(result.error, 2) +
            ")\n  checks:";
    for (const std::string& check : result.checks) line += ' ' + check;
    for (const std::string& warning : timing.warnings) line += "\n  warning: " + warning;
    return line;
  }

  void send(const json::Object& object) const {
    const std::string line = object.text() + '\n';
    for (size_t sent = 0; sent < line.size();) {
      const ssize_t count = write(descriptor_, line.data() + sent, line.size() - sent);
      if (count >= 0)
        sent += count;
      else if (errno != EINTR)
        std::perror("cannot report results to GPUBENCH_FD"), std::exit(1);
    }
  }

  int descriptor_;
};

}  // namespace gpubench::detail
