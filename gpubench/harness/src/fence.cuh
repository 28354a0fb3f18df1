// Keeps the work of other streams inside the timed span, or finds that it is not.
//
// It rests on two calls of the driver that act on every stream of a context. They came with
// CUDA 12.5.
#pragma once

#include <dlfcn.h>

#include "stopwatch.cuh"

namespace gpubench::detail {

class Fence {
 public:
  Fence(Equipment& equipment, cudaStream_t stream) : kit_(equipment), stream_(stream) {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const auto current = reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent"));
    wait_everywhere_ = reinterpret_cast<ContextCall>(dlsym(driver, "cuCtxWaitEvent"));
    record_everywhere_ = reinterpret_cast<ContextCall>(dlsym(driver, "cuCtxRecordEvent"));
    for (cudaEvent_t& event : events_) check_cuda(cudaEventCreate(&event));
    if (current) current(&context_);
  }
  Fence(const Fence&) = delete;
  ~Fence() {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
  }

  bool works() const { return context_ && wait_everywhere_ && record_everywhere_; }

  // Whatever is queued after this, on any stream, starts no earlier than the stream gets here.
  void hold_back() {
    if (!works()) return;
    record(kStart);
    succeed(wait_everywhere_(context_, events_[kStart]));
  }

  // Measures how long all work that is queued by now outlasts the stream's own. That slows the
  // launch before it by microseconds, so it is not for one that gives a sample.
  void probe(bool behind_gate) {
    if (behind_gate) {
      SystemClock::sleep(kWaitForThreadsS);
      return queue_probe();
    }
    // Or the host's time between two calls would pass for work.
    const unsigned ticket = ++kit_.ticket;
    gate<<<1, 1, 0, stream_>>>(kit_.mailbox, nullptr, ticket);
    queue_probe();
    kit_.mailbox->open = ticket;
  }

  // In microseconds, less what the probe reads when there is no such work.
  double overhang() const { return between(kEnd, kAllEnded) - between(kControl, kAllControl); }

 private:
  using ContextCall = int (*)(void* context, cudaEvent_t);
  enum { kStart, kEnd, kAllEnded, kControl, kAllControl, kEvents };

  // A thread that the variant woke may queue its work just after the variant has returned.
  static constexpr double kWaitForThreadsS = 300e-6;

  void queue_probe() {
    record(kEnd);
    succeed(record_everywhere_(context_, events_[kAllEnded]));
    check_cuda(cudaStreamWaitEvent(stream_, events_[kAllEnded]), "running");
    record(kControl);
    succeed(record_everywhere_(context_, events_[kAllControl]));
  }

  void record(int event) { check_cuda(cudaEventRecord(events_[event], stream_), "running"); }

  // The runtime and the driver number their errors alike.
  static void succeed(int status) { check_cuda(static_cast<cudaError_t>(status), "running"); }

  double between(int first, int second) const {
    return microseconds(events_[first], events_[second]);
  }

  Equipment& kit_;
  cudaStream_t stream_;
  void* context_ = nullptr;
  ContextCall wait_everywhere_, record_everywhere_;
  cudaEvent_t events_[kEvents];
};

}  // namespace gpubench::detail
