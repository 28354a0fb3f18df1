// Sees other processes on the GPU without running a kernel.
//
// An event on an idle stream completes within microseconds if the GPU is still in this process's
// context, and only after a switch of contexts if another process has run since.
#pragma once

#include "pacer.h"
#include "report.cuh"

namespace gpubench::detail {

// On an H200 an event takes under 20 us, a switch 135, and another's shortest visit twice that.
constexpr double kPromptUs = 50, kShortestVisitUs = 120;

// A paced program's other waits sleep, and waking takes longer than what is measured here.
inline cudaError_t spin_until(cudaEvent_t event) {
  cudaError_t status;
  while ((status = cudaEventQuery(event)) == cudaErrorNotReady) continue;
  return status;
}

// It keeps no event or stream, since a test may reset the device.
class GpuLookout : public Lookout {
 public:
  explicit GpuLookout(int descriptor) : reporter_(descriptor) {}

  // After a fault nothing is worth waiting for. The error stays, for the next check to find.
  bool undisturbed() override {
    cudaEvent_t event;
    if (cudaEventCreate(&event) != cudaSuccess) return true;
    cudaEventRecord(event, cudaStreamPerThread);
    const double asked = SystemClock::now();
    spin_until(event);
    const double waited_us = (SystemClock::now() - asked) * 1e6;
    cudaEventDestroy(event);
    return waited_us < kPromptUs;
  }

  void gaps_come(bool come) override { reporter_.gaps(come); }

 private:
  Reporter reporter_;
};

// Follows queued work from `start` to `end` by recording `tick` on an idle stream, again and again.
// Returns the microseconds in which this process was not seen on the GPU. A stall of the host
// counts too, so this can prove that the work ran alone, but cannot correct its time.
inline double unseen_between(cudaEvent_t start, cudaEvent_t end, cudaEvent_t tick,
                             cudaStream_t idle) {
  double unseen = 0, seen_at = 0;
  const auto see = [&](double at) {
    if (at - seen_at > kShortestVisitUs) unseen += at - seen_at;
    seen_at = at;
  };
  check_cuda(spin_until(start), "running");
  for (;;) {
    check_cuda(cudaEventRecord(tick, idle), "running");
    check_cuda(spin_until(tick), "running");
    if (cudaEventQuery(end) != cudaErrorNotReady) break;
    see(microseconds(start, tick));
  }
  check_cuda(spin_until(end), "running");
  const double length = microseconds(start, end);
  see(std::fmin(microseconds(start, tick), length)), see(length);
  return unseen;
}

}  // namespace gpubench::detail
