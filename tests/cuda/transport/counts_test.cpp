// What the library asks of CUDA, counted by the simulator, and what it does when CUDA says no.
#include "cuda/with_gpu.hpp"
#include "sim/sim.hpp"

#include <atomic>
#include <thread>

namespace transom::test {
namespace {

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

TEST_F(CudaCalls, OfAHaloAreAtMostThreeLaunchesForAllFieldsAndNeighbours) {
  SKIP_UNLESS(all_direct && size > 1);
  Grid<3> grid{{}, {4, 4, 4}, {1, 1, 1}, {true, true, true}};
  MPI_Dims_create(size, 3, grid.ranks.data());
  Halo halo(engine, grid);
  auto u = gpu.allocate<double>(grid.cells());
  auto v = gpu.allocate<float>(grid.cells());
  for (const bool reduces : {false, true}) {
    const Seen seen =
        once_warm([&] { reduces ? halo.reduce(Op::sum, u, v) : halo.exchange(u, v); });
    EXPECT_EQ(seen.launches, by_words ? 3U : 2U);
    EXPECT_EQ(seen.copies + seen.callbacks + seen.creations + seen.host_waits + seen.mpi, 0U);
    EXPECT_TRUE(!by_words || seen.event_waits == 0);
  }
  const Graph graph(stream, [&] { halo.exchange(u, v); });
  EXPECT_EQ(graph.nodes(), 3U);
  const Seen seen = once_warm([&] { graph.launch(); });
  EXPECT_EQ(seen.launches + seen.copies + seen.callbacks + seen.event_waits + seen.mpi, 0U);
}

TEST_F(CudaCalls, OfAHaloAndAFenceByWordsNeedNoOtherHost) {
  SKIP_UNLESS(by_words);
  Halo halo(engine, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto u = gpu.allocate<int>(4);
  fill(u, 10 * rank);
  for (int turn = 0; turn < size; ++turn) {
    for (int step = 0; step < 3 && turn == rank; ++step) {
      halo.exchange(u);
      engine.fence();
    }
    barrier_in_plain_mpi();
  }
  EXPECT_EQ(read(u), (std::vector{10 * previous + 2, 10 * rank + 1, 10 * rank + 2, 10 * next + 1}));
}

TEST_F(CudaCalls, OfFencesInGraphsReuseTheWordsOfDestroyedOnes) {
  SKIP_UNLESS(may_capture);
  const auto capture = [&] { return Graph(stream, [&] { engine.fence(); }); };
  const Graph kept = capture();
  std::size_t uploads = 0;
  for (int i = 0; i < 12; ++i) {
    if (i == 1) uploads = sim::calls("cudaMemcpyAsync");
    capture().launch();
    kept.launch();
    engine.synchronize();
  }
  EXPECT_EQ(sim::calls("cudaMemcpyAsync"), uploads);
}

TEST_F(CudaCalls, OfALargePutOnANodeAreOneCopy) {
  SKIP_UNLESS(all_direct && size == 2 && !by_words &&
              sim::settings().schedule == sim::Schedule::eager);
  DeviceWindowArea roomy(area);
  StreamEngine own(roomy, stream);
  auto both = roomy.allocate<char>(std::size_t{128} << 20U);
  const std::size_t half = both.size() / 2;
  const Seen seen =
      once_warm([&] { own.put(both.on(next).slice(0, half), both.view().slice(half, half)); });
  EXPECT_EQ(seen.copies, 1U);
  EXPECT_EQ(seen.launches + seen.callbacks + seen.creations + seen.host_waits + seen.mpi, 0U);
  roomy.close();
}

TEST_F(CudaCalls, OfAHaloThatHasGrownAreThoseOfAnyOther) {
  SKIP_UNLESS(all_direct && size > 1);
  Halo halo(engine, Grid<1>{{size}, {2}, {1}, {true}});
  auto u = gpu.allocate<double>(4000);
  halo.exchange(u.view().slice(0, 4));
  const Seen seen = once_warm([&] { halo.exchange(u.view().shape(4, 1000)); });
  EXPECT_EQ(seen.launches, by_words ? 3U : 2U);
  EXPECT_EQ(seen.copies + seen.callbacks + seen.creations + seen.host_waits + seen.mpi, 0U);
}

TEST_F(CudaCalls, OfASignalledPutOnANodeAreOneCopyAndNoWait) {
  SKIP_UNLESS(all_direct);
  auto source = gpu.allocate<int>(1000);
  auto inbox = gpu.allocate<int>(1000);
  const Seen seen = once_warm([&] {
    engine.put(inbox.on(next), source, arrived);
    engine.wait(arrived, ++arrivals);
  });
  EXPECT_EQ(seen.copies, 1U);
  EXPECT_EQ(seen.launches, by_words ? 2U : 0U);
  EXPECT_EQ(seen.callbacks + seen.creations + seen.host_waits + seen.mpi, 0U);
}

TEST_F(CudaCalls, OfAFaceAreOneLaunchAtEachEnd) {
  SKIP_UNLESS(!by_words);
  auto field = gpu.allocate<double>(std::size_t{34} * 34 * 34);
  const auto face = [](View<double> cube, std::size_t k) {
    return cube.shape(34, 34, 34).box({1, 1, k}, {32, 32, 1});
  };
  const Seen seen = once_warm([&] {
    engine.put(face(field.on(next), 0), face(field, 32), arrived);
    engine.wait(arrived, ++arrivals);
  });
  EXPECT_EQ(seen.launches, gpu.is_direct(previous) ? 1U : 2U);
  EXPECT_EQ(seen.copies + seen.callbacks + seen.host_waits, 0U);
}

TEST_F(CudaCalls, CreateNothingAndNeverSynchronizeOnceWarm) {
  auto source = gpu.allocate<int>(50'000);
  auto inbox = gpu.allocate<int>(50'000);
  auto on_host = area.allocate<int>(100);
  std::vector<int> pageable(50'000);
  const auto indices = counting(100, 7);
  const Seen seen = once_warm([&] {
    for (int step = 0; step < 5; ++step) {
      engine.put(inbox.on(next), source, arrived);
      engine.put(on_host.on(next), source.view().select(indices));
      engine.wait(arrived, ++arrivals);
      engine.fence();
      engine.get(pageable, inbox.on(next));
      engine.fence();
    }
  });
  EXPECT_EQ(seen.creations + seen.host_waits, 0U);
  engine.synchronize();
}

TEST_F(CudaCalls, OfValuesSmallGathersAndOverlapsNeedNoCallback) {
  auto buffer = gpu.allocate<int>(200);
  const auto indices = counting(50, 7);
  const Seen seen = once_warm([&] {
    engine.put_value(buffer.on(next).slice(199, 1), 5, arrived);
    engine.copy(buffer.view().slice(100, 50), buffer.view().select(indices));
    engine.wait(arrived, ++arrivals);
  });
  EXPECT_EQ(seen.callbacks + seen.creations, 0U);
  engine.synchronize();
}

TEST_F(CudaCalls, ThatFindNoRoomForATemporaryLeaveTheEngineUsable) {
  auto buffer = gpu.allocate<int>(3'000'001);
  const auto shift = [&] {
    return engine.copy(buffer.view().slice(1, 3'000'000), buffer.view().slice(0, 3'000'000));
  };
  sim::fail_call("cudaMalloc", cudaErrorMemoryAllocation);
  EXPECT_ERROR(OutOfMemory, shift(), "sides overlap");
  engine.fence();
}

TEST_F(CudaCalls, OfAThreadWithoutADeviceMakeNoContextOnTheFirst) {
  SKIP_UNLESS(gpu.device() != 0);
  auto buffer = DeviceArea().allocate<int>(1);
  auto pooled = DevicePoolArea(stream).allocate<int>(1);
  const Request request = engine.copy(pooled, buffer);
  const std::size_t before = sim::context_uses(0);
  std::thread([&] {
    request.wait();
    buffer = {};
    pooled = {};
    EXPECT_EQ(detail::gpu::current_device(), 0);
  }).join();
  EXPECT_EQ(sim::context_uses(0), before);
}

TEST_F(CudaCalls, OfOneStreamDoNotHoldUpAnother) {
  SKIP_UNLESS(!sim::settings().one_queue);
  const Stream stopped_stream = make_stream();
  StreamEngine stopped(gpu, stopped_stream.get());
  auto source = gpu.allocate<int>(100);
  std::array inboxes{gpu.allocate<int>(100), gpu.allocate<int>(100)};
  const Signal late = gpu.signal();
  Hold hold;
  fill(source, rank);
  engine.synchronize();
  for (std::uint64_t step = 1; step <= 2; ++step) {
    if (step == 2) hold.stop(stopped.stream());
    stopped.put(inboxes[0].on(next), source, late);
    engine.put(inboxes[1].on(next), source, arrived);
    engine.wait(arrived, step);
    engine.synchronize();
    dma.fence();
    if (step == 2) hold.release();
    stopped.wait(late, step);
    stopped.synchronize();
    dma.fence();
  }
  for (const auto& inbox : inboxes) EXPECT_EQ(read(inbox), counting(100, previous));
}

TEST_F(CudaCalls, ThatFailToShareMakeOnlyThosePairsStage) {
  SKIP_UNLESS(all_direct && size > 1);
  for (const char* call : {"cudaIpcGetMemHandle", "cudaIpcOpenMemHandle", "cudaIpcGetEventHandle",
                           "cudaIpcOpenEventHandle"}) {
    // The last rank opens rank 0's handles first, and all others need its own.
    if (rank == last) sim::fail_call(call, cudaErrorNotSupported);
    ::testing::internal::CaptureStderr();
    DeviceWindowArea second(area);
    const std::string warning = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(warning.find("--gpus-per-node") != std::string::npos, rank == last) << warning;
    const bool is_opening = std::string_view(call).starts_with("cudaIpcOpen");
    for (int other = 0; other < size; ++other) {
      const auto [low, high] = std::minmax(rank, other);
      EXPECT_EQ(second.is_direct(other), low == high || high != last || (is_opening && low != 0))
          << call << " " << other;
    }
    EXPECT_EQ(second.signalling(), Signalling::events);
    expect_ring_works(second);
    StreamEngine own(second, stream);
    Halo halo(own, Grid<1>{{size}, {2}, {1}, {true}});
    auto u = second.allocate<int>(4);
    for (int step = 0; step < 3; ++step) {
      fill(u, 10 * rank + step);
      halo.exchange(u);
      expect_in_stream(std::span(u.data(), 1), 10 * previous + 2 + step);
      expect_in_stream(std::span(u.data() + 3, 1), 10 * next + 1 + step);
    }
    second.close();
  }
}

TEST_F(CudaCalls, ThatFindNoAtomicsBetweenGpusStageOnlyAccumulates) {
  SKIP_UNLESS(all_direct && size > 1 && !by_words);
  const sim::Settings usual = sim::settings();
  sim::Settings over_pcie = usual;
  over_pcie.has_peer_atomics = false;
  sim::configure(over_pcie);
  DeviceWindowArea second(area);
  sim::configure(usual);
  StreamEngine own(second, stream);
  auto words = second.allocate<int>(2);
  const std::size_t staging = second.statistics().staging_bytes;
  own.put_value(words.on(next).slice(0, 1), 5);
  own.fence();
  EXPECT_EQ(second.statistics().staging_bytes, staging);
  barrier_in_plain_mpi();
  own.accumulate(words.on(next).slice(1, 1), words.view().slice(0, 1), Op::sum);
  own.fence();
  EXPECT_GT(second.statistics().staging_bytes, staging);
  EXPECT_EQ(read(words), (std::vector{5, 5}));
  second.close();
}

TEST_F(CudaCalls, ThatFailToShareALaterBlockStageOnlyLaterBuffers) {
  SKIP_UNLESS(all_direct && size > 1 && !by_words);
  DeviceWindowArea second(area);
  auto early = second.allocate<int>(500'000);
  if (rank == 0) sim::fail_call("cudaIpcOpenMemHandle", cudaErrorMapBufferObjectFailed);
  const auto late = second.allocate<int>(500'000);
  EXPECT_EQ(second.is_direct(next), rank != 0 && (rank != 1 || next != 0));
  expect_ring_works(second);
  StreamEngine own(second, stream);
  const std::size_t before = spy::counts().messages;
  barrier_in_plain_mpi();
  own.put_value(early.on(next).slice(0, 1), 1).wait();
  EXPECT_EQ(spy::counts().messages, before);
  barrier_in_plain_mpi();
  second.close();
}

TEST_F(CudaCalls, ThatFailWhileAnAreaIsBuiltThrowOnAllRanksAndLeakNothing) {
  DeviceWindowArea(area).close();
  const std::size_t before = sim::leaks().size();
  for (const char* call : {"cudaGetDeviceCount", "cudaEventCreateWithFlags",
                           "cudaFuncGetAttributes", "cudaStreamCreateWithFlags", "cudaMalloc"}) {
    if (rank == last) sim::fail_call(call, cudaErrorUnknown);
    EXPECT_ERROR(CudaError, DeviceWindowArea(area), call, "on rank " + std::to_string(last));
    EXPECT_EQ(sim::leaks().size(), before) << call;
  }
}

TEST_F(CudaCalls, ThatFailWithoutLosingTheGpuLeakNothing) {
  SKIP_UNLESS(!by_words);  // where the others' fences would stop their GPUs
  DeviceWindowArea(area).close();
  const std::size_t before = sim::leaks().size();
  DeviceWindowArea second(area);
  auto buffer = second.allocate<int>(2);
  StreamEngine own(second, stream);
  barrier_in_plain_mpi();
  if (rank == last) {
    sim::fail_call("cudaMemcpyAsync", cudaErrorInvalidValue);
    EXPECT_ERROR(CudaError, own.put(buffer.on(next).slice(0, 1), buffer.view().slice(1, 1)),
                 "cudaMemcpyAsync");
  }
  EXPECT_ERROR(Error, own.fence(), "cudaMemcpyAsync");
  second.close();
  EXPECT_EQ(sim::leaks().size(), before);
}

TEST_F(CudaCalls, ThatFailLeaveNoQueuedKernelWithWildIndices) {
  DeviceWindowArea doomed(area);
  auto words = doomed.allocate<int>(80'001);
  const std::vector<int> indices(80'000, 0);  // too many to be copied at once
  StreamEngine own(doomed, stream);
  const auto gather = [&](std::size_t count) {
    own.copy(words.view().slice(1, count),
             words.view().slice(0, 1).select(std::span(indices).first(count)));
  };
  gather(70'000);  // which leaves the rest of its scratch memory as it came
  own.synchronize();
  Hold hold;
  hold.stop(stream);
  gather(80'000);
  dma.fence();
  sim::fail_call("cudaMemcpyAsync", cudaErrorUnknown);
  EXPECT_ERROR(Error, own.copy(words.view().slice(0, 1), words.view().slice(1, 1)), "failed");
  sim::fail_call("cudaMemcpyAsync", cudaErrorUnknown, SIZE_MAX);  // if another rank was first
  hold.release();
  doomed.close();
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
}

TEST_F(CudaCalls, ThatFailToPinAWindowLeaveItPageable) {
  WindowArea host(MPI_COMM_WORLD);
  DeviceWindowArea second(host);
  auto source = second.allocate<int>(100);
  auto inbox = host.allocate<int>(100);
  StreamEngine own(second, stream);
  sim::fail_call("cudaHostRegister", cudaErrorMemoryAllocation);
  fill(source, rank);
  ::testing::internal::CaptureStderr();
  own.put(inbox.on(next), source);
  own.fence();
  own.synchronize();
  const std::string warning = ::testing::internal::GetCapturedStderr();
  static bool is_first_time = true;
  const auto warnings =
      sum_over_ranks(warning.find("cannot be pinned") != std::string::npos ? 1 : 0);
  EXPECT_EQ(warnings > 0, std::exchange(is_first_time, false));
  sim::fail_call("cudaHostRegister", cudaErrorUnknown, SIZE_MAX);  // if this rank had none to pin
  EXPECT_EQ(contents(inbox), counting(100, previous));
  host.close();
}

TEST_F(CudaCalls, ThatFailToPinWhatSpinsWatchRefuseOnlyThose) {
  if (rank == last) sim::fail_call("cudaHostRegister", cudaErrorNotSupported);
  DeviceWindowArea second(area, {.signalling = Signalling::words});
  EXPECT_EQ(second.signalling(), Signalling::events);
  EXPECT_ERROR(CudaError, second.signal(Signalling::words), "cudaHostRegister");
  expect_ring_works(second);
  second.close();
}

TEST_F(CudaCalls, OfACudaAwareMpiFindTheDeviceOnTheProgressThread) {
  SKIP_UNLESS(any_thread_may_enter_mpi());
  const spy::CudaAwareness aware(sim::alias_of);
  WindowArea host(MPI_COMM_WORLD, {.progress_thread = true});
  const std::size_t before = sim::calls("cudaSetDevice");
  DeviceWindowArea second(host, {.ordering = Ordering::events, .cuda_aware_mpi = true});
  for (int i = 0; i < 5000 && sim::calls("cudaSetDevice") == before; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_GT(sim::calls("cudaSetDevice"), before);
  expect_ring_works(second);
  host.close();
}

TEST_F(CudaCalls, GiveMpiDevicePointersOnlyIfAsked) {
  const DeviceWindowAreaOptions options{.ordering = Ordering::events, .cuda_aware_mpi = true};
  EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, options), "cannot take device pointers");

  static std::atomic<std::size_t> device_pointers;
  device_pointers = 0;
  const spy::CudaAwareness aware([](const void* memory) {
    void* const alias = sim::alias_of(memory);
    if (alias != memory) ++device_pointers;
    return alias;
  });
  expect_ring_works(gpu);
  EXPECT_EQ(device_pointers, 0U);
  if (any_thread_may_enter_mpi()) {
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.ordering = Ordering::gates}),
                 "CUDA-aware");
  }
  DeviceWindowArea second(area, options);
  expect_ring_works(second);
  second.close();
  EXPECT_EQ(sum_over_ranks(device_pointers > 0 ? 1 : 0) > 0, !all_direct);
}

}  // namespace
}  // namespace transom::test
