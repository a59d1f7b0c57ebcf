// Kernels that stop the GPU, because they wait in vain or are given a bad index. The hosts wait in
// plain CUDA, as one that replays graphs does. Each test is a job of its own.
#include "cuda/area/job.hpp"

namespace transom::test {
namespace {

class Traps : public Endings {
 protected:
  Traps() { expect_a_fault(), expect_a_peers_fault(); }

  template <class Kind>
  static void expect_trap(StreamEngine& engine, const std::string& cause) {
    EXPECT_EQ(cudaStreamSynchronize(engine.stream()), cudaErrorLaunchFailure);
    EXPECT_ERROR(Kind, engine.synchronize(), cause);
  }

  /// Where all ranks trap, one may first hear of another's failure.
  static void expect_some_trap(StreamEngine& engine, const std::string& cause) {
    EXPECT_EQ(cudaStreamSynchronize(engine.stream()), cudaErrorLaunchFailure);
    barrier_in_plain_mpi();
    EXPECT_ERROR(Error, engine.synchronize(), cause);
  }

  [[nodiscard]] Grid<1> ring() const { return {{size}, {2}, {1}, {true}}; }
};

TEST_F(Traps, AGraphsPlanGivesUpOnANeighbourThatHasLeft) {
  Job& job = start_job();
  Halo halo(job.engine, ring());
  const Graph graph(job.stream.get(), [&] { halo.exchange(job.inbox.view().slice(0, 4)); });
  graph.launch(is_last() ? 3 : 4);
  if (!is_last()) expect_trap<PeerError>(job.engine, "MPI_Finalize");
  end();
}

TEST_F(Traps, ASignalGivesUpOnceARankHasLeftAndAllOthersSpin) {
  Job& job = start_job();
  const Signal never = job.gpu.signal(Signalling::words);
  if (!is_last()) {
    launch_wait(job.stream.get(), 2, job.engine.channel(job.inbox.view(), never), 1);
    expect_trap<PeerError>(job.engine, "MPI_Finalize");
  }
  end();
}

TEST_F(Traps, ASignalGivesUpOnceAllRanksCloseAndSpin) {
  Job& job = start_job();
  job.engine.wait_next(job.gpu.signal(Signalling::words));
  ::testing::internal::CaptureStderr();
  job.gpu.close();
  const std::string warning = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(warning.find("signals that none will send"), std::string::npos) << warning;
  end();
}

TEST_F(Traps, ASignalWaitsForALateRankThoughAnotherHasLeft) {
  Job& job = start_job();
  const Signal late = job.gpu.signal(Signalling::words);
  if (rank == 0) job.engine.wait(late, static_cast<std::uint64_t>(size) - 1);
  if (rank == 1) std::this_thread::sleep_for(std::chrono::seconds(6));
  if (rank != 0) job.engine.notify(0, late);
  EXPECT_EQ(cudaStreamSynchronize(job.stream.get()), cudaSuccess);
  end();
}

TEST_F(Traps, AFenceGivesUpOnARankWhoseGraphHasFaulted) {
  Job& job = start_job();
  const Graph graph(job.stream.get(), [&] {
    if (is_last()) fault(job);
    job.engine.fence();
  });
  graph.launch();
  if (is_last()) {
    EXPECT_EQ(cudaStreamSynchronize(job.stream.get()), cudaErrorIllegalAddress);
  } else {
    expect_trap<PeerError>(job.engine, "illegal memory access");
  }
  Engine(job.area).fence();  // in which the last rank finds out
  end();
}

TEST_F(Traps, AWaitGivesUpAtTheTimeout) {
  use_nearest_device(MPI_COMM_WORLD);
  const WindowArea area(MPI_COMM_WORLD, {.timeout = std::chrono::seconds(is_last() ? 3 : 0)});
  DeviceWindowArea gpu(area, {.signalling = Signalling::words});
  const Signal never = gpu.signal();
  StreamEngine engine(gpu, nullptr);
  engine.wait(never, 1);
  is_last() ? expect_trap<CudaError>(engine, "the timeout of 3 s")
            : expect_trap<PeerError>(engine, "on rank 2: a wait on the GPU has outlasted");
  barrier_in_plain_mpi();  // a GPU may take longer than that timeout to report a trap
  end();
}

TEST_F(Traps, APlanByWordsFindsOutThatFieldsDiffer) {
  Job& job = start_job();
  DeviceWindowArea gpu(job.area, {.signalling = Signalling::words});
  StreamEngine engine(gpu, job.stream.get());
  Halo halo(engine, ring(), {.cell_bytes = 4});
  auto floats = gpu.allocate<float>(4);
  auto ints = gpu.allocate<int>(4);
  try {
    is_last() ? halo.exchange(floats) : halo.exchange(ints);
  } catch (const Error&) {  // if the GPU was quick
  }
  expect_some_trap(engine, "other fields");
  end();
}

TEST_F(Traps, APlanByWordsGivesUpOnANeighbourThatHasDestroyedIt) {
  Job& job = start_job();
  DeviceWindowArea gpu(job.area, {.signalling = Signalling::words});
  StreamEngine engine(gpu, job.stream.get());
  std::optional<Halo> halo(std::in_place, engine, ring());
  auto u = gpu.allocate<int>(4);
  halo->exchange(u);
  if (!is_last()) halo->exchange(u);
  barrier_in_plain_mpi();
  if (is_last()) {
    halo.reset();
    barrier_in_plain_mpi();
  } else {
    expect_some_trap(engine, "has destroyed its plan");
  }
  end();
}

TEST_F(Traps, ACopyStopsAtAnIndexOutOfRange) {
  Job& job = start_job();
  launch_fill(job.stream.get(), job.source.data(), 1, -7);
  const Graph graph(job.stream.get(), [&] {
    job.engine.copy(job.inbox.view().select(std::span(job.source.data(), 1)),
                    job.source.view().slice(1, 1));
  });
  graph.launch();
  expect_some_trap(job.engine, "index -7, but its axis has 50000 elements");
  end();
}

TEST_F(Traps, AKernelsPutStopsAtTheEndOfItsChannel) {
  Job& job = start_job();
  const Signal arrived = job.gpu.signal(Signalling::words);
  launch_put(job.stream.get(), 2, job.engine.channel(job.inbox.on(next()).slice(0, 15), arrived),
             job.source.data(), 10);
  expect_some_trap(job.engine, "to element 20, but its channel has 15");
  end();
}

}  // namespace
}  // namespace transom::test
