#pragma once

#include "cuda/with_gpu.hpp"
#include "sim/sim.hpp"

namespace transom::test {

/// For tests that count the simulator's calls, or make them fail.
class CudaCalls : public WithGpu {
 protected:
  struct Seen {
    std::size_t copies;
    std::size_t launches;
    std::size_t callbacks;
    std::size_t creations;
    std::size_t host_waits;
    std::size_t mpi;
    std::size_t event_waits;
  };

  static Seen so_far() {
    std::size_t creations = 0;
    for (const char* name :
         {"cudaMalloc", "cudaHostAlloc", "cudaHostRegister", "cudaEventCreateWithFlags",
          "cudaStreamCreateWithFlags", "cudaIpcOpenMemHandle", "cudaIpcOpenEventHandle"}) {
      creations += sim::calls(name);
    }
    const spy::Counts mpi = spy::counts();
    return {sim::calls("cudaMemcpyAsync"),
            sim::calls("cudaLaunchKernel"),
            sim::calls("cudaLaunchHostFunc"),
            creations,
            sim::host_waits(),
            mpi.messages + mpi.one_sided + mpi.collectives,
            sim::calls("cudaStreamWaitEvent")};
  }

  /// Of the second time that `work` runs.
  template <class Work>
  Seen once_warm(Work work) {
    work();
    engine.fence();
    engine.synchronize();
    dma.fence();
    const Seen before = so_far();
    barrier_in_plain_mpi();
    work();
    const Seen after = so_far();
    return {after.copies - before.copies,          after.launches - before.launches,
            after.callbacks - before.callbacks,    after.creations - before.creations,
            after.host_waits - before.host_waits,  after.mpi - before.mpi,
            after.event_waits - before.event_waits};
  }

  void expect_ring_works(DeviceWindowArea& on) {
    auto source = on.allocate<int>(15'000);
    auto inbox = on.allocate<int>(source.size());
    const Signal landed = on.signal();
    StreamEngine own(on, stream);
    fill(source, rank);
    own.put(inbox.on(next), source, landed);
    own.wait(landed, 1);
    expect_in_stream(inbox, previous);
    own.fence();
    own.get(source, inbox.on(previous));
    expect_in_stream(source, (previous + size - 1) % size);
    own.fence();
  }

  const Signal arrived = gpu.signal();
  std::uint64_t arrivals = 0;
};

}  // namespace transom::test
