// Takes samples on a real GPU.
#pragma once

#include <atomic>

#include "instruments.cuh"
#include "lookout.cuh"
#include "sampling.h"

namespace gpubench::detail {

constexpr int kLastEvent = 2 * kMaxBurst + 2, kTickEvent = kLastEvent + 1;

// Made once and never freed: at exit the CUDA runtime may already be gone.
struct Equipment {
  explicit Equipment(const Device& device)
      : sm_count(device.sm_count), ballast(2 * device.l2_bytes / sizeof(uint4)), signals(1) {
    ballast.fill_bytes(0);
    signals.fill_bytes(0);
    check_cuda(cudaHostAlloc(&mailbox, sizeof(Mailbox), cudaHostAllocMapped), "cudaHostAlloc");
    mailbox->open = mailbox->passed = mailbox->seen = 0;
    check_cuda(cudaStreamCreateWithFlags(&side_stream, cudaStreamNonBlocking));
    for (cudaEvent_t& event : events) check_cuda(cudaEventCreate(&event));
    // An SM changes its split of L1 and shared memory only when it is empty, so the watcher's
    // must already suit a kernel that wants much shared memory.
    check_cuda(cudaFuncSetAttribute(watcher, cudaFuncAttributePreferredSharedMemoryCarveout,
                                    cudaSharedmemCarveoutMaxShared),
               "loading the harness's kernels");
    load(gate), load(stamp_start), load(stamp_end), load(nothing), load(clear_l2);
  }

  // A kernel is otherwise loaded by its first launch, which waits for a spinning one.
  template <class Kernel>
  static void load(Kernel* kernel) {
    cudaFuncAttributes attributes;
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading the harness's kernels");
  }

  int sm_count;
  Buffer<uint4> ballast;
  Buffer<Signals> signals;
  Mailbox* mailbox = nullptr;
  cudaStream_t side_stream = nullptr;
  cudaEvent_t events[kTickEvent + 1];
  unsigned ticket = 0;
};

// One launch, step by step. Only `launch` is timed, and any step may throw Failure.
struct Work {
  virtual void reset() = 0;  // ahead of the clearing of L2
  virtual void begin() = 0;  // just ahead of the timed span
  virtual void launch() = 0;
  virtual void end() = 0;       // just behind the timed span
  virtual void finished() = 0;  // once the GPU has done all the launches that were queued
  virtual ~Work() = default;
};

class GpuStopwatch : public Stopwatch {
 public:
  GpuStopwatch(Equipment& equipment, Pacer<>& pacer, Work& work, cudaStream_t stream)
      : kit_(equipment),
        mailbox_(*equipment.mailbox),
        pacer_(pacer),
        work_(work),
        stream_(stream) {}

  Burst burst(int launches) override { return take_burst(launches, false); }
  Burst witnessed() override { return take_burst(1, true); }
  bool in_gap() const override { return pacer_.in_gap(); }

  Watched watched() override {
    pacer_.rest();
    const unsigned ticket = ++kit_.ticket;
    Signals* signals = kit_.signals.data();
    const uint64_t limit_ns = kGateLimitNs + static_cast<uint64_t>(6e3 * longest_us_);
    const double began = SystemClock::now();
    watcher<<<1, 1, 0, kit_.side_stream>>>(&mailbox_, signals, ticket, limit_ns);
    behind_gate(ticket, signals, [&] {
      prepare();
      work_.begin();
      stamp_start<<<1, 1, 0, stream_>>>(&mailbox_);
      work_.launch();
      stamp_end<<<1, 1, 0, stream_>>>(&mailbox_, signals, ticket);
      work_.end();
    });

    Watched run;
    run.valid = gate_held(ticket) && mailbox_.seen == ticket;
    run.cost = (SystemClock::now() - began) * 1e6;
    if (run.valid) {
      const Span work = mailbox_.work;
      run.span = (work.to - work.from) * 1e-3;
      for (int i = 0; i < mailbox_.absence_count; ++i) {
        const Span absence = mailbox_.absences[i];
        const uint64_t from = std::max(absence.from, work.from), to = std::min(absence.to, work.to);
        if (to > from) run.away += (to - from) * 1e-3;
      }
      run.cost -= run.away;
    }
    finish(run.cost);
    return run;
  }

  Single ungated() override {
    pacer_.rest();
    record(0);
    prepare();
    work_.begin();
    // Or the variant's own work on the host would hide behind the clearing.
    check_cuda(cudaStreamSynchronize(stream_), "clearing L2");
    record(2), work_.launch(), record(3);
    work_.end();
    record(kLastEvent);
    check_cuda(cudaDeviceSynchronize(), "running");
    const Single single{between(2, 3), between(0, kLastEvent)};
    finish(single.cost);
    return single;
  }

  void prepare() {
    work_.reset();
    clear_l2<<<4 * kit_.sm_count, 512, 0, stream_>>>(kit_.ballast.data(), kit_.ballast.size());
  }

 private:
  // Events 0 and 1 have nothing between them; each later pair has one launch.
  Burst take_burst(int launches, bool witness) {
    pacer_.rest();
    Burst burst;
    const unsigned ticket = ++kit_.ticket;
    const double began = SystemClock::now();
    behind_gate(ticket, nullptr, [&] {
      nothing<<<1, 1, 0, stream_>>>();
      record(0), record(1);
      for (int i = 1; i <= launches; ++i) launch_between_events(2 * i);
      record(kLastEvent);
      burst.queueing = (SystemClock::now() - began) * 1e6;
    });
    const cudaEvent_t* events = kit_.events;
    const double unseen =
        witness ? unseen_between(events[2], events[3], events[kTickEvent], kit_.side_stream) : 0;
    const bool held = gate_held(ticket);
    burst.empty = between(0, 1);
    burst.cost = between(0, kLastEvent);
    for (int i = 1; held && i <= launches; ++i) burst.samples.push_back(between(2 * i, 2 * i + 1));
    burst.alone = witness && held && unseen == 0;
    longest_us_ = std::fmax(longest_us_, burst.cost);
    // Turns are equal, so more than half unseen was the host's stall and not the other's turns.
    const double others = held ? std::fmin(unseen, burst.cost / 2) : 0;
    finish(burst.cost - others + mailbox_.gate_held_ns * 1e-3);
    return burst;
  }

  template <class Queue>
  void behind_gate(unsigned ticket, const Signals* watcher_signals, Queue queue) {
    gate<<<1, 1, 0, stream_>>>(&mailbox_, watcher_signals, ticket);
    try {
      queue();
    } catch (...) {
      mailbox_.open = ticket;
      throw;
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    mailbox_.open = ticket;
    check_cuda(cudaGetLastError(), "launching");
  }

  // Returns, once the work is done, whether the gate held until all of it was queued.
  bool gate_held(unsigned ticket) {
    check_cuda(cudaDeviceSynchronize(), "running");
    return mailbox_.passed == ticket;
  }

  void launch_between_events(int first) {
    prepare();
    work_.begin();
    record(first), work_.launch(), record(first + 1);
    work_.end();
  }

  void record(int event) { check_cuda(cudaEventRecord(kit_.events[event], stream_), "running"); }

  double between(int first, int second) const {
    return microseconds(kit_.events[first], kit_.events[second]);
  }

  void finish(double cost_us) {
    pacer_.charge_turn(cost_us * 1e-6);
    work_.finished();
  }

  Equipment& kit_;
  Mailbox& mailbox_;
  Pacer<>& pacer_;
  Work& work_;
  cudaStream_t stream_;
  double longest_us_ = 0;
};

}  // namespace gpubench::detail
