// What the library asks of CUDA, counted by the simulator.
#include "cuda/transport/cuda_calls.hpp"

#include <atomic>
#include <thread>

namespace transom::test {
namespace {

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
  const Seen split = once_warm([&] { halo.start(u, v), halo.finish(); });
  EXPECT_EQ(split.launches, by_words ? 3U : 2U);
  EXPECT_EQ(split.copies + split.callbacks + split.creations + split.host_waits + split.mpi, 0U);
  const Graph graph(stream, [&] { halo.exchange(u, v); });
  EXPECT_EQ(graph.nodes(), 3U);
  const Seen seen = once_warm([&] { graph.launch(); });
  EXPECT_EQ(seen.launches + seen.copies + seen.callbacks + seen.event_waits + seen.mpi, 0U);
}

// A program must not change the cells that are being sent. This one does, to see when they leave.
TEST_F(CudaCalls, OfAHaloLetTheWorkAfterItsStartOvertakeItsTransfers) {
  SKIP_UNLESS(all_direct);  // as staging polls the stream, which makes the simulator run it
  const sim::Settings usual = sim::settings();
  Halo halo(engine, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto u = gpu.allocate<int>(4);
  const auto step = [&](int first, const std::function<void()>& before_finish) {
    halo.start(u);
    fill(u, first + 10 * rank);
    before_finish();
    halo.finish();
  };
  step(0, [] {});
  engine.synchronize();
  dma.fence();

  sim::configure({.schedule = sim::Schedule::late});
  step(100, [&] {
    TRANSOM_CUDA(cudaStreamSynchronize, stream);
    barrier_in_plain_mpi();
  });
  EXPECT_EQ(read(u).front(), 100 + 10 * previous + 2);
  if (may_capture) {
    sim::configure({.schedule = sim::Schedule::eager, .one_queue = true});
    const Graph graph(stream, [&] { step(200, [] {}); });
    EXPECT_EQ(graph.nodes(), size > 1 ? 4U : 3U);
    graph.launch();
    EXPECT_EQ(read(u).front(), 200 + 10 * previous + 2);
  }
  sim::configure(usual);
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
