// The one GPU that a program uses.
#pragma once

#include <gpubench/gpu.cuh>

#include <cmath>

#include "settings.h"

namespace gpubench::detail {

struct Device {
  std::string absence;  // empty if there is a GPU
  std::string name, uuid;
  int sm_count = 0;
  size_t l2_bytes = 0;
  double peak_bytes_per_s = 0;

  bool present() const { return absence.empty(); }
};

inline std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(uuid.bytes[i]));
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += digits;
  }
  return text;
}

// Throws if a GPU was named by its UUID and does not work: that must not pass for having none.
inline Device open_device(const Settings& settings) {
  Device device;
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    const std::string named = variable("CUDA_VISIBLE_DEVICES");
    if (named.rfind("GPU-", 0) == 0 || named.rfind("MIG-", 0) == 0)
      check_cuda(status, named.c_str());
    int driver = 0;
    cudaDriverGetVersion(&driver);
    const bool plainly_none = driver == 0 || status == cudaErrorNoDevice;
    device.absence =
        plainly_none ? "no GPU" : std::string("no usable GPU: ") + cudaGetErrorString(status);
    return device;
  }

  // Pacer::charge_waits needs waits to be off the CPU.
  if (settings.paced())
    check_cuda(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "cudaSetDeviceFlags");
  check_cuda(cudaFree(nullptr), "creating the CUDA context");

  int ordinal = 0, memory_khz = 0;
  cudaDeviceProp properties;
  check_cuda(cudaGetDevice(&ordinal));
  check_cuda(cudaGetDeviceProperties(&properties, ordinal));
  check_cuda(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, ordinal));
  device.name = properties.name;
  device.uuid = uuid_text(properties.uuid);
  device.sm_count = properties.multiProcessorCount;
  device.l2_bytes = properties.l2CacheSize;
  device.peak_bytes_per_s = 2e3 * memory_khz * properties.memoryBusWidth / 8;
  return device;
}

// Between two events that have both completed.
inline double microseconds(cudaEvent_t first, cudaEvent_t second) {
  float ms = 0;
  check_cuda(cudaEventElapsedTime(&ms, first, second), "reading events");
  return std::round(ms * 1e6) / 1e3;
}

// Empty if `bytes` fit. `free` is read with the context in place, so that is counted.
inline std::string memory_refusal(size_t bytes, size_t free, size_t reserve) {
  // A kernel's first launch takes memory for its code and stacks, unasked.
  const size_t headroom = reserve ? 64u << 20 : 0;
  if (bytes == 0 || (bytes <= free && reserve + headroom <= free - bytes)) return "";
  const auto mib = [](size_t size) {
    return std::to_string((size >> 20) + (size % (1 << 20) != 0)) + " MiB";
  };
  return "needs " + mib(bytes) + " of GPU memory; " + mib(free) + " are free" +
         (reserve
              ? ", and " + mib(reserve) + " (plus " + mib(headroom) + " of headroom) must stay so"
              : "");
}

}  // namespace gpubench::detail
