// What lasts as long as the program: its settings, its GPU and its pace.
#pragma once

#include "guards.cuh"
#include "stopwatch.cuh"

namespace gpubench::detail {

class Session {
 public:
  const Settings settings{};
  Pacer<> pacer{settings.duty};
  std::string explanation;            // from a callback that is about to fail
  std::vector<std::string> warnings;  // from the callbacks of the current variant
  Guards guards{!settings.sanitized};

  // Opened at the first need, so that a program that never asks makes no context.
  const Device& device() {
    if (!opened_) {
      pacer.charge(kContextSeconds);
      try {
        device_ = open_device(settings);
      } catch (const Failure& failure) {
        std::fprintf(stderr, "cannot use the GPU: %s\n", failure.what());
        std::exit(1);
      }
      opened_ = true;
      if (device_.present() && conditions().takes_turns())
        pacer.seek_gaps(lookout_, settings.gapless);
      if (device_.present()) pacer.rest();
    }
    return device_;
  }

  // A blocking stream, so that a launch that ignores it for the default one is still timed.
  cudaStream_t stream() {
    if (!stream_ && device().present()) cudaStreamCreate(&stream_);
    return stream_;
  }

  // Throws Skip if it does not fit.
  Equipment& equipment() {
    if (!equipment_) equipment_ = new Equipment(device());
    return *equipment_;
  }

  std::string refusal(size_t bytes) {
    size_t free = 0, total = 0;
    if (!device().present()) return "";
    const cudaError_t status = cudaMemGetInfo(&free, &total);
    if (status != cudaSuccess)
      return std::string("cannot read the GPU's free memory: ") + cudaGetErrorString(status);
    return memory_refusal(bytes, free, settings.reserve);
  }

  void pace() {
    if (!settings.paced() || !device().present()) return;
    cudaDeviceSynchronize();  // an error stays, for the caller's next check to find
    pacer.charge_waits();
    pacer.rest();
  }

  // Waits for the work that `queue` puts on the stream, and charges it by the GPU's own clock.
  template <class Queue>
  void run_metered(cudaStream_t stream, Queue queue) {
    const cudaEvent_t* events = equipment().events;
    check_cuda(cudaEventRecord(events[0], stream), "checking");
    queue();
    check_cuda(cudaEventRecord(events[1], stream), "checking");
    check_cuda(cudaDeviceSynchronize(), "checking");
    pacer.charge_turn(microseconds(events[0], events[1]) * 1e-6);
  }

  Conditions conditions() const {
    return {settings.shared, settings.mps, settings.paced(), settings.processes};
  }

 private:
  // Making and destroying a context cost the other process 16 ms on an H100.
  static constexpr double kContextSeconds = 0.02;

  bool opened_ = false;
  Device device_;
  cudaStream_t stream_ = nullptr;
  Equipment* equipment_ = nullptr;
  GpuLookout lookout_{settings.descriptor};
};

}  // namespace gpubench::detail
