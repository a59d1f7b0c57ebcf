// When a stream engine moves it. Kernels check the data, so the host's waits hide nothing.
#include "cuda/with_gpu.hpp"

#include <cstdlib>
#include <thread>

namespace transom::test {
namespace {

class StreamOrder : public WithGpu {
 protected:
  /// Steps round the ring, each with a slow fill, a put, and an overwrite of the source.
  void pass_round(StreamEngine& by, int steps, std::size_t count, SharedBuffer<int>& source,
                  SharedBuffer<int>& inbox, const Signals& signals) {
    const Signal arrived = signals[0];
    const Signal consumed = signals[1];
    const std::span own(inbox.data(), count);
    for (int step = 0; step < steps; ++step) {
      const auto number = static_cast<std::uint64_t>(step);
      launch_fill(by.stream(), source.data(), count, 10 * step + rank, 300);
      by.wait(consumed, number);
      by.put(inbox.on(next).slice(0, count), source.view().slice(0, count), arrived);
      launch_fill(by.stream(), source.data(), count, -1);
      by.wait(arrived, number + 1);
      expect_in_stream(own, 10 * step + previous, by.stream());
      by.notify(previous, consumed);
    }
    by.synchronize();
  }

  void pass_round(StreamEngine& by, int steps, std::size_t count) {
    auto source = gpu.allocate<int>(count);
    auto inbox = gpu.allocate<int>(count);
    pass_round(by, steps, count, source, inbox, gpu.signals(2));
  }

  void ping_pong(int rounds) {
    auto inbox = gpu.allocate<int>(2);
    auto outbox = gpu.allocate<int>(2);
    const Signal arrived = gpu.signal();
    if (rank != 0 && rank != last) return;
    const int peer = last - rank;
    fill(outbox, 0);
    for (int round = 0; round < rounds; ++round) {
      if (rank == 0) engine.put(inbox.on(peer), outbox, arrived);
      engine.wait(arrived, static_cast<std::uint64_t>(round) + 1);
      launch_increment(stream, outbox.data(), inbox.data(), 2);
      if (rank != 0) engine.put(inbox.on(peer), outbox, arrived);
    }
    EXPECT_EQ(read(outbox), counting(2, rank != 0   ? 2 * rounds - 1
                                        : size == 1 ? rounds
                                                    : 2 * rounds));
  }
};

TEST_F(StreamOrder, ReadsASourceAfterItsFillAndBeforeItsOverwrite) {
  pass_round(engine, 12, 100);
  pass_round(engine, 3, 90'000);
}

TEST_F(StreamOrder, HoldsOnTheDefaultStreams) {
  for (cudaStream_t named : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {  // NOLINT
    StreamEngine own(gpu, named);
    pass_round(own, 3, 100);
  }
  EXPECT_EQ(StreamEngine(gpu, nullptr, detail::NullStream::per_thread).stream(),
            cudaStreamPerThread);  // NOLINT(performance-no-int-to-ptr)
}

TEST_F(StreamOrder, OfRelativeWaitsContinuesFromTheHighestCount) {
  auto source = gpu.allocate<int>(10);
  auto inbox = gpu.allocate<int>(60);
  const Signal arrived = gpu.signal();
  for (std::size_t i = 0; i < 6; ++i) {
    fill(source, 10 * static_cast<int>(i), 500);
    engine.put(inbox.on(next).slice(10 * i, 10), source, arrived);
  }
  const auto expect_first = [&](std::size_t count) {
    expect_in_stream(std::span(inbox.data(), count), 0);
  };
  engine.wait_next(arrived);
  expect_first(10);
  engine.wait(arrived, 3);
  engine.wait(arrived, 2);
  engine.wait_next(arrived);
  expect_first(40);
  engine.wait_next(arrived, 2);
  expect_first(60);
  engine.synchronize();
  EXPECT_FALSE(engine.test(arrived, 7));
}

TEST_F(StreamOrder, HoldsInPingPong) { ping_pong(200); }

TEST_F(StreamOrder, DISABLED_HoldsInLongPingPong) { ping_pong(10'000); }

TEST_F(StreamOrder, HoldsAcrossFences) {
  auto source = gpu.allocate<int>(100);
  auto inbox = gpu.allocate<int>(100);
  auto fetched = gpu.allocate<int>(100);
  for (int step = 0; step < 10; ++step) {
    fill(source, 10 * step + rank, rank == step % size ? 500 : 0);
    engine.put(inbox.on(next), source);
    engine.fence();
    expect_in_stream(inbox, 10 * step + previous);
    engine.get(fetched, inbox.on(previous));  // which a third rank has put
    expect_in_stream(fetched, 10 * step + (previous + size - 1) % size);
    engine.fence();
  }
}

// On 4 ranks a fence's own signals do not go this way, and so carry nothing along.
TEST_F(StreamOrder, HoldsAcrossFencesForLargePutsAgainstTheRing) {
  DeviceWindowArea roomy(area);  // whose chunks are too large for MPI to send unasked
  StreamEngine own(roomy, stream);
  auto source = roomy.allocate<int>(2'000'000);
  auto inbox = roomy.allocate<int>(2'000'000);
  for (int step = 0; step < 2; ++step) {
    fill(source, step + rank);
    own.put(inbox.on(previous), source);
    own.fence();
    expect_in_stream(std::span(inbox.data() + 1'990'000, 10'000), 1'990'000 + step + next);
    own.fence();
  }
  roomy.close();
}

TEST_F(StreamOrder, HoldsForTwoStreamsThatExchangeInOppositeOrders) {
  const Stream second_stream = make_stream();
  StreamEngine second(gpu, second_stream.get());
  const std::array engines{&engine, &second};
  std::array sources{gpu.allocate<int>(20'000), gpu.allocate<int>(20'000)};
  std::array inboxes{gpu.allocate<int>(20'000), gpu.allocate<int>(20'000)};
  const Signals arrived = gpu.signals(2);
  const std::array<std::size_t, 2> order{me % 2, 1 - me % 2};
  for (int step = 0; step < 4; ++step) {
    for (const std::size_t i : order) {
      launch_fill(engines.at(i)->stream(), sources.at(i).data(), 20'000,
                  step + rank + 100 * static_cast<int>(i), 200);
      engines.at(i)->put(inboxes.at(i).on(next), sources.at(i), arrived[i]);
    }
    for (const std::size_t i : order) {
      engines.at(i)->wait(arrived[i], static_cast<std::uint64_t>(step) + 1);
      expect_in_stream(inboxes.at(i), step + previous + 100 * static_cast<int>(i),
                       engines.at(i)->stream());
    }
    for (StreamEngine* one : engines) one->fence();
  }
  second.synchronize();
}

TEST_F(StreamOrder, OfASignalFollowsAllEarlierRequestsByEveryWay) {
  SKIP_UNLESS(!by_words);  // which stages nothing
  auto source = gpu.allocate<int>(1000);
  auto on_device = gpu.allocate<int>(1000);
  auto pinned = PinnedArea().allocate<int>(1000);
  const auto exposed = area.expose(pinned.span());  // which is staged even within a node
  const Signal arrived = gpu.signal();
  fill(source, rank, 500);
  engine.put(exposed.on(next), source);
  engine.put(on_device.on(next), source);
  engine.notify(next, arrived);
  engine.wait(arrived, 1);
  expect_in_stream(pinned, previous);
  expect_in_stream(on_device, previous);
  engine.fence();
  engine.synchronize();
}

TEST_F(StreamOrder, OfASignalCountsAllSenders) {
  auto source = gpu.allocate<int>(10);
  auto table = gpu.allocate<int>(10 * ranks);
  const Signal arrived = gpu.signal();
  fill(source, 10 * rank, 300);
  engine.put(table.on(0).slice(10 * me, 10), source, arrived);
  engine.progress();
  if (rank != 0) return;
  engine.wait(arrived, ranks);
  expect_in_stream(table, 0);
  EXPECT_FALSE(engine.test(arrived, ranks + 1));
}

TEST_F(StreamOrder, OfASignalHoldsForEveryEngineThatWaits) {
  const Stream second_stream = make_stream();
  StreamEngine second(gpu, second_stream.get());
  const Stream sending_stream = make_stream();
  StreamEngine sender(gpu, sending_stream.get());
  auto source = gpu.allocate<int>(100);
  auto inbox = gpu.allocate<int>(100);
  const Signal arrived = gpu.signal();
  launch_fill(sender.stream(), source.data(), 100, rank, 1000);
  sender.put(inbox.on(next), source, arrived);
  sender.progress();
  while (!engine.test(arrived, 1)) std::this_thread::yield();
  second.wait(arrived, 1);
  expect_in_stream(inbox, previous, second.stream());
  second.synchronize();
  barrier();
}

TEST_F(StreamOrder, OfManySignalsNeedsNoWaiterOnTheNode) {
  SKIP_UNLESS(all_direct && !by_words);
  auto source = gpu.allocate<int>(1);
  auto inbox = gpu.allocate<int>(300);
  const Signal arrived = gpu.signal();
  if (rank == 0) {
    Hold hold;
    hold.stop(stream);
    const std::jthread releaser([&] {
      dawdle();
      hold.release();
    });
    for (std::size_t i = 0; i < 300; ++i) {
      fill(source, static_cast<int>(i));
      engine.put(inbox.on(last).slice(i, 1), source, arrived);
      EXPECT_TRUE(i < 64 || hold.is_released()) << "an event was taken back before it happened";
    }
  }
  barrier_in_plain_mpi();
  for (const std::size_t count : {100U, 280U, 300U}) {
    if (rank != last) break;
    engine.wait(arrived, count);
    expect_in_stream(std::span(inbox.data(), count), 0);
    engine.synchronize();
  }
  barrier_in_plain_mpi();  // or the sender would hurry its stream along
}

TEST_F(StreamOrder, OfAPutThatHasLeftNeedsOnlyMpiOfItsOrigin) {
  SKIP_UNLESS(size > 1);
  auto source = gpu.allocate<int>(10'000);
  auto inbox = gpu.allocate<int>(10'000);
  const Signal arrived = gpu.signal();
  for (int way = 0; way < 3; ++way) {
    fill(source, way, 500);
    if (rank == 0) {
      engine.put(inbox.on(last), source, arrived);
      way == 0 ? engine.progress() : way == 1 ? engine.wait(arrived, 0) : engine.synchronize();
    } else if (rank == last) {
      engine.wait(arrived, static_cast<std::uint64_t>(way) + 1);
      expect_in_stream(inbox, way);
      engine.synchronize();
    }
    barrier_in_plain_mpi();
  }
}

TEST_F(StreamOrder, OfAHaloThatHasLeftNeedsOnlyMpiOfItsOrigin) {
  SKIP_UNLESS(!by_nccl);
  Halo halo(engine, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto u = gpu.allocate<int>(4);
  Halo other(engine, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto v = gpu.allocate<int>(4);
  const Signal unused = gpu.signal();
  for (int way = 0; way < 6; ++way) {
    if (way == 5) other.start(v);
    fill(u, 10 * rank + way, 500);
    halo.start(u);
    if (way == 0) engine.progress();
    if (way == 1) engine.wait(unused, 0);
    if (way == 2) engine.synchronize();
    if (way == 3) engine.flush();  // after a fence, it would need its targets to confirm that
    if (way == 4) engine.fence();
    if (way == 5) other.finish();
    if (rank == 0) barrier_in_plain_mpi();
    halo.finish();
    EXPECT_EQ(read(u).front(), 10 * previous + 2 + way);
    if (rank != 0) barrier_in_plain_mpi();
  }
}

TEST_F(StreamOrder, OfAHaloThatIsNotFinishedEndsAtASynchronization) {
  Halo halo(engine, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto u = PinnedArea().allocate<int>(4);
  halo.exchange(u);
  fill(u, 10 * rank, 500);
  halo.start(u);
  engine.synchronize();
  std::ranges::fill(u.span(), -1);
  halo.finish();
  EXPECT_EQ(read(u), (std::vector{10 * previous + 2, -1, -1, 10 * next + 1}));
}

TEST_F(StreamOrder, OfRequestsIsSeenByTheHost) {
  auto inbox = area.allocate<int>(1000);
  auto source = PinnedArea().allocate<int>(1000);
  for (int way = 0; way < 3; ++way) {
    fill(source, way + rank, 500);
    const Request request = engine.put(inbox.on(next), source);
    request.wait_source();
    std::ranges::fill(source.span(), -1);
    if (way == 0) request.wait();
    while (way == 1 && !request.test()) std::this_thread::yield();
    if (way == 2) engine.flush();
    dma.fence();
    EXPECT_EQ(contents(inbox), counting(1000, way + previous));
    std::vector<int> got(1000);
    engine.get(got, inbox.on(next)).wait();
    EXPECT_EQ(got, counting(1000, way + rank));
    dma.fence();
  }
}

TEST_F(StreamOrder, OfEnginesThatHaveGoneIsKeptByTheNextFence) {
  auto inbox = gpu.allocate<int>(40);
  const Stream other = make_stream();
  for (std::size_t i = 0; i < 40; ++i) {
    std::vector<int> value{static_cast<int>(i) + rank};
    StreamEngine(gpu, i % 2 == 0 ? stream : other.get()).put(inbox.on(next).slice(i, 1), value);
    value[0] = -1;
  }
  engine.fence();
  expect_in_stream(inbox, previous);
}

TEST_F(StreamOrder, OfAnEngineThatHasGoneIsKeptThoughAnotherTakesItsPlace) {
  auto source = gpu.allocate<int>(1000);
  auto inbox = gpu.allocate<int>(1001);
  const Stream other = make_stream();
  fill(source, rank);
  const Request request = StreamEngine(gpu, stream).put(inbox.on(next).slice(0, 1000), source);
  StreamEngine successor(gpu, other.get());
  successor.put_value(inbox.on(next).slice(1000, 1), 0);
  engine.fence();
  EXPECT_TRUE(request.test());
  expect_in_stream(std::span(inbox.data(), 1000), previous);
}

TEST_F(StreamOrder, HoldsForASignalledPutOfNothing) {
  auto word = gpu.allocate<int>(1);
  auto filled = PinnedArea().allocate<int>(1);
  const Signal arrived = gpu.signal();
  fill(filled, 7, 2000);
  StreamEngine(gpu, stream).put(word.on(next).slice(0, 0), word.view().slice(0, 0), arrived);
  EXPECT_EQ(filled.span()[0], 7);
  engine.wait(arrived, 1);
}

TEST_F(StreamOrder, OfATestThatIsTrueHasSentOffThePuts) {
  auto source = gpu.allocate<int>(10);
  auto inbox = gpu.allocate<int>(10);
  const Signal arrived = gpu.signal();
  fill(source, rank, rank == 0 ? 5000 : 0);
  engine.put(inbox.on(next), source, arrived);
  while (!engine.test(arrived, rank == 0 ? 0 : 1)) std::this_thread::yield();
  barrier_in_plain_mpi();
  engine.wait(arrived, 1);
  expect_in_stream(inbox, previous);
}

TEST_F(StreamOrder, HoldsForEnginesInSeveralThreads) {
  SKIP_UNLESS(!by_words);  // as each thread's spin could hold up the other's signals
  SKIP_UNLESS(all_direct || any_thread_may_enter_mpi());
  struct Kit {
    SharedBuffer<int> source;
    SharedBuffer<int> inbox;
    Signals signals;
  };
  std::array<Kit, 2> kits;
  for (Kit& kit : kits) kit = {gpu.allocate<int>(5000), gpu.allocate<int>(5000), gpu.signals(2)};
  StreamEngine of_main_thread(gpu, cudaStreamPerThread);  // NOLINT(performance-no-int-to-ptr)
  const auto work = [&](Kit& kit) {
    TRANSOM_CUDA(cudaSetDevice, gpu.device());
    EXPECT_ERROR(InvalidState, of_main_thread.flush(), "another thread");
    StreamEngine own(gpu, cudaStreamPerThread);  // NOLINT(performance-no-int-to-ptr)
    pass_round(own, 6, 5000, kit.source, kit.inbox, kit.signals);
  };
  const std::jthread first(work, std::ref(kits[0]));
  const std::jthread second(work, std::ref(kits[1]));
}

TEST_F(StreamOrder, NeverHasTheHostWaitForTheGpuOnANodeOrByGates) {
  SKIP_UNLESS(all_direct || by_gates);
  constexpr std::size_t count = 30'000;  // so that the steps go round the ring several times
  auto source = gpu.allocate<int>(count);
  auto inbox = gpu.allocate<int>(count);
  auto fetched = gpu.allocate<int>(count);
  const Signal arrived = gpu.signal();
  Hold hold;
  for (int step = 0; step < 4; ++step) {
    if (step == 1) {
      engine.synchronize();
      dma.fence();
      hold.stop(stream);  // now that all is warm
    }
    fill(source, step + rank);
    engine.put(inbox.on(next), source, arrived);
    engine.wait(arrived, static_cast<std::uint64_t>(step) + 1);
    expect_in_stream(inbox, step + previous);
    engine.fence();
    engine.get(fetched, inbox.on(next));
    expect_in_stream(fetched, step + rank);
    engine.fence();
  }
  dma.fence();
  EXPECT_FALSE(detail::gpu::is_idle(stream));
  hold.release();
  engine.synchronize();
}

}  // namespace
}  // namespace transom::test
