// The harness's own kernels. Those that spin have a time limit, so none can hang the GPU.
#pragma once

#include <cstdint>

namespace gpubench::detail {

constexpr uint64_t kGateLimitNs = 25'000'000;
constexpr uint64_t kShortestAbsenceNs = 30'000;
// A watcher that never naps takes issue slots from the warps that share its SM.
[[maybe_unused]] constexpr unsigned kWatcherNapNs = 2'000;
constexpr int kMaxAbsences = 4096;

struct Span {
  uint64_t from, to;  // on the GPU's nanosecond clock
};

// In host memory that the GPU can reach. Each use has a new ticket, and a flag is raised by
// writing the ticket to it, so nothing needs clearing between uses.
struct Mailbox {
  volatile unsigned open;    // host to gate: everything is queued
  volatile unsigned passed;  // gate to host: it was opened in time
  volatile unsigned seen;    // watcher to host: it saw the work through
  uint64_t gate_held_ns;
  Span work;
  int absence_count;
  Span absences[kMaxAbsences];
};

// In GPU memory, where polling is quick.
struct Signals {
  volatile unsigned watching, done;
};

__device__ inline uint64_t now_ns() {
  uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Holds its stream until the host has queued the work behind it, and the watcher, if any, runs.
static __global__ void gate(Mailbox* mailbox, const Signals* watcher, unsigned ticket) {
  const uint64_t began = now_ns();
  uint64_t held = 0;
  for (uint64_t last = began, now; (now = now_ns()) - began < kGateLimitNs; last = now) {
    if (now - last < kShortestAbsenceNs) held += now - last;
    if (mailbox->open == ticket && (!watcher || watcher->watching == ticket)) {
      mailbox->passed = ticket;
      break;
    }
  }
  mailbox->gate_held_ns = held;
}

// Reads the clock until the work is done. Where the clock jumps, the process was off the GPU.
static __global__ void watcher(Mailbox* mailbox, Signals* signals, unsigned ticket,
                               uint64_t limit_ns) {
  const uint64_t began = now_ns();
  signals->watching = ticket;
  int count = 0;
  bool done = false;
  for (uint64_t last = began, now; !done; last = now) {
#if __CUDA_ARCH__ >= 700
    __nanosleep(kWatcherNapNs);
#endif
    done = signals->done == ticket;
    now = now_ns();
    if (now - began > limit_ns || count == kMaxAbsences) return;
    if (now - last > kShortestAbsenceNs) mailbox->absences[count++] = {last, now};
  }
  mailbox->absence_count = count;
  mailbox->seen = ticket;
}

static __global__ void stamp_start(Mailbox* mailbox) { mailbox->work.from = now_ns(); }

static __global__ void stamp_end(Mailbox* mailbox, Signals* signals, unsigned ticket) {
  mailbox->work.to = now_ns();
  signals->done = ticket;
}

static __global__ void nothing() {}

// Evicts by reading. Writing would leave dirty lines, which the timed kernel would pay to flush.
static __global__ void clear_l2(uint4* zeros, size_t count) {
  unsigned bits = 0;
  const size_t stride = static_cast<size_t>(gridDim.x) * blockDim.x;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
    const uint4 value = __ldcg(zeros + i);
    bits |= value.x | value.y | value.z | value.w;
  }
  if (bits) zeros->x = 0;  // never, but the compiler must keep the loads
}

}  // namespace gpubench::detail
