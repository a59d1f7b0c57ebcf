// Each of these starts and ends MPI itself, and so is a job of its own.
#include "cuda/area/job.hpp"

namespace transom::test {
namespace {

TEST_F(Endings, FinalizeCompletesAndFreesEverything) {
  Job& job = start_job();
  std::vector<int> got(50'000);
  launch_fill(job.stream.get(), job.source.data(), 50'000, rank, 500);
  step(job, 1);
  job.engine.copy(got, job.inbox);
  const Request unfinished = job.engine.put(job.on_host.on(next()), job.inbox);
  end();
  EXPECT_EQ(got, counting(50'000, (rank + size - 1) % size));
  EXPECT_TRUE(unfinished.test());
  EXPECT_ERROR(InvalidState, job.engine.synchronize(), "MPI_Finalize");
  EXPECT_ERROR(InvalidState, job.source.data(), "MPI_Finalize");
}

TEST_F(Endings, AnEarlyLeaverServesAndFailsTheOthersFence) {
  Job& job = start_job();
  if (!is_last()) {
    dawdle();
    std::vector<int> got(50'000, 1);
    job.engine.get(got, job.source.on(size - 1)).wait();
    EXPECT_EQ(got, std::vector(50'000, 0));
    EXPECT_ERROR(PeerError, job.engine.fence(), "a stream fence", last_rank(), "MPI_Finalize");
  }
  end();
}

TEST_F(Endings, AnEarlyLeaverFailsTheOthersWaits) {
  Job& job = start_job();
  const Engine on_the_host(job.area);
  step(job, 1);
  job.engine.synchronize();
  if (!is_last()) {
    EXPECT_ERROR(PeerError, job.engine.wait(job.arrived, 2), "waits in vain", last_rank());
  }
  end();
}

TEST_F(Endings, ATimeoutFailsTheDeviceArea) {
  use_nearest_device(MPI_COMM_WORLD);
  const WindowArea area(MPI_COMM_WORLD, {.timeout = std::chrono::seconds(is_last() ? 3 : 0)});
  DeviceWindowArea gpu(area);
  const Signal never = gpu.signal();
  StreamEngine engine(gpu, nullptr);
  expect_a_peers_fault();
  if (is_last()) {
    EXPECT_ERROR(Timeout, engine.wait(never, 1), "has waited 3 s for a signal");
  } else {
    EXPECT_ERROR(PeerError, engine.wait(never, 1), "failed on " + last_rank(), "has waited");
  }
  end();
}

TEST_F(Endings, AFaultInMidStreamSurfacesOnEveryRank) {
  Job& job = start_job();
  const auto work = [&] {
    for (std::uint64_t number = 1; number <= 20; ++number) {
      if (number == 4 && is_last()) fault(job);
      step(job, number);
    }
    job.engine.synchronize();
  };
  if (!is_last()) expect_a_peers_fault();
  if (is_last()) {
    EXPECT_ERROR(CudaError, work(), "illegal memory access");
  } else {
    EXPECT_ERROR(PeerError, work(), last_rank());
  }
  EXPECT_ERROR(Error, job.engine.fence(), "failed");
  EXPECT_ERROR(Error, job.gpu.allocate<int>(1), "failed");
  job.gpu.close();
  Engine(job.area).fence();  // the host area is unharmed
  end();
}

TEST_F(Endings, AFaultSurfacesThoughItsRankNeverAsks) {
  Job& job = start_job();
  step(job, 1);
  job.engine.fence();
  job.engine.synchronize();
  Engine host(job.area);
  host.fence();
  if (is_last()) {
    fault(job);
    try {
      job.engine.put(job.inbox.on(next()).slice(0, 10), job.source.view().slice(0, 10),
                     job.arrived);
    } catch (const CudaError&) {  // if the GPU was quick
    }
  } else {
    expect_a_peers_fault();
  }
  if (rank == 0) {
    EXPECT_ERROR(PeerError, (job.engine.wait(job.arrived, 2), job.engine.synchronize()),
                 last_rank());
  }
  host.fence();
  end();
}

TEST_F(Endings, AFaultElsewhereLetsNoQueuedCopyIntoReusedMemory) {
  Job& job = start_job();
  job.engine.copy(job.on_host, job.source).wait();
  Engine(job.area).fence();
  expect_a_peers_fault();
  if (rank == 0) {
    launch_fill(job.stream.get(), job.source.data(), 50'000, 1, 100'000);
    job.engine.copy(job.on_host, job.source);
  }
  barrier_in_plain_mpi();
  if (is_last()) {
    fault(job);
    EXPECT_ERROR(CudaError, job.engine.synchronize(), "illegal memory access");
  }
  EXPECT_ERROR(Error, job.engine.wait(job.arrived, 1), "failed");
  static_cast<void>(StreamEngine(std::move(job.engine)));
  job.on_host = {};
  const auto successor = job.area.allocate<int>(50'000);
  static_cast<void>(cudaDeviceSynchronize());
  EXPECT_TRUE(is_zeroed(successor));
  end();
}

TEST_F(Endings, FaultsOnAllButOneRankHangNobody) {
  Job& job = start_job();
  step(job, 1);
  job.engine.synchronize();
  Engine(job.area).fence();
  expect_a_peers_fault();
  const auto work = [&] {
    if (rank != 0) fault(job);
    job.engine.notify(0, job.arrived);
    job.engine.wait(job.arrived, 1 + static_cast<std::uint64_t>(size));
    job.engine.synchronize();
  };
  EXPECT_ERROR(Error, work(), "failed");
  end();
}

TEST_F(Endings, AGateOpensWhenItsTimeIsOut) {
  Job& job = start_job();
  {
    DeviceWindowArea impatient(
        job.area, {.ordering = Ordering::gates, .gate_timeout = std::chrono::seconds(2)});
    auto word = impatient.allocate<int>(2);
    const Signal arrived = impatient.signal();
    StreamEngine engine(impatient, job.stream.get());
    Hold hold;
    expect_a_peers_fault();
    for (std::uint64_t number = 1; number <= 2; ++number) {
      TRANSOM_CUDA(cudaStreamSynchronize, job.stream.get());
      Engine(job.area).fence();
      if (rank == 0 && number == 2) hold.stop(job.stream.get());
      if (rank == 0) engine.put(word.on(1).slice(0, 1), word.view().slice(1, 1), arrived);
      if (rank == 1) engine.wait(arrived, number);
    }
    if (rank == 1) {
      TRANSOM_CUDA(cudaStreamSynchronize, job.stream.get());
      EXPECT_ERROR(Error, engine.synchronize(), "failed");
    }
    barrier_in_plain_mpi();
    hold.release();
    EXPECT_ERROR(Error, engine.fence(), "failed");
  }
  end();
}

TEST_F(Endings, WithoutAGpuEveryRankGetsAnError) {
  WindowArea area(MPI_COMM_WORLD);
  EXPECT_ERROR(CudaError, DeviceWindowArea(area), "on rank 0", "no GPU", "nvidia-smi");
  EXPECT_ERROR(CudaError, use_nearest_device(MPI_COMM_WORLD), "no GPU");
  EXPECT_ERROR(CudaError, DeviceArea(), "no GPU");
  EXPECT_ERROR(CudaError, PinnedArea(), "no GPU");
  EXPECT_ERROR(CudaError, ManagedArea(), "no GPU");
  EXPECT_ERROR(CudaError, DevicePoolArea(nullptr), "no GPU");
  Engine(area).fence();
  end();
}

}  // namespace
}  // namespace transom::test
