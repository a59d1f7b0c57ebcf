#include "core/numa/topology.hpp"
#include "support/world.hpp"

#include <filesystem>

namespace transom::test {
namespace {

class Progress : public WithArea {
 protected:
  /// Rank 0 puts to the last rank by messages and waits for it, and then does `release`. The last
  /// rank does only `block`, which has nothing to do with that area.
  template <class Release, class Block>
  void expect_served_during(Release release, Block block) {
    static WindowArea by_message(MPI_COMM_WORLD,
                                 {.route = Route::message, .progress_thread = false});
    auto word = by_message.allocate<int>(1);
    barrier();
    if (rank == 0) {
      dawdle();
      Engine(by_message).put_value(word.on(last), 1).wait();
      release();
    }
    block();
    EXPECT_EQ(word.span()[0], rank == last ? 1 : 0);
  }

  static std::ptrdiff_t threads() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  }
};

TEST_F(Progress, ComesFromEveryBlockingCallOfAnyArea) {
  const Signal signal = area.signal();
  auto flag = area.allocate<int>(1);
  const auto nothing = [] {};
  expect_served_during(nothing, [&] { dma.fence(); });
  expect_served_during(nothing, [&] { static_cast<void>(area.allocate<int>(1)); });
  expect_served_during(nothing, [&] { WindowArea(MPI_COMM_WORLD).close(); });
  expect_served_during([&] { dma.notify(last, signal); },
                       [&] { dma.wait(signal, rank == last ? 1 : 0); });
  expect_served_during([&] { dma.fetch_add(flag.on(last), 1); },
                       [&] {
                         while (rank == last && dma.fetch_add(flag.on(last), 0) == 0) {
                         }
                       });
  if (size == 2 && !is_direct(next)) {
    expect_served_during([&] { flag.span()[0] = 5; },
                         [&] {
                           for (std::array<int, 1> seen{}; rank == last && seen[0] != 5;)
                             dma.get(seen, flag.on(0)).wait();
                           barrier();
                         });
  }
  expect_served_during(nothing, [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    dma.wait(request);
  });
}

TEST_F(Progress, ComesFromAnyMpiCallAtTheTarget) {
  SKIP_UNLESS(size > 1 && is_any_mpi_call_enough);
  constexpr std::size_t length = 40'000;
  std::vector<std::int64_t> array(length);
  const auto allocated = area.allocate<std::int64_t>(length);
  const auto exposed = area.expose(array);
  const Signal arrived = area.signal();
  std::int64_t round = 0;
  const auto access = [&](const SharedBuffer<std::int64_t>& buffer) {
    const auto sent = counting(length, round);
    std::vector<std::int64_t> got(length);
    const auto word = buffer.on(last).slice(0, 1);
    dma.put(buffer.on(last), sent);
    dma.flush();
    dma.get(got, buffer.on(last)).wait();
    EXPECT_TRUE(got == sent);
    dma.accumulate_value(word, 2, Op::sum).wait();
    EXPECT_EQ(dma.fetch_add(word, 3), round + 2);
    EXPECT_EQ(dma.compare_exchange(word, round + 5, 0), round + 5);
    dma.put_value(word, -round, arrived).wait();
  };
  const auto expect_served_in = [&](auto plain_mpi) {
    ++round;
    if (rank == 0) {
      dawdle();
      for (const auto* buffer : {&allocated, &exposed}) access(*buffer);
    }
    plain_mpi();
    if (rank != last) return;
    dma.wait(arrived, static_cast<std::uint64_t>(2 * round));
    EXPECT_EQ((std::array{allocated.span()[0], array[0]}), (std::array{-round, -round}));
  };
  int word = 0;
  expect_served_in([] { PMPI_Barrier(MPI_COMM_WORLD); });
  barrier();
  expect_served_in(
      [&] { PMPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); });
  barrier();
  expect_served_in([&] {
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, last, 1, MPI_COMM_WORLD);
    if (rank == last) MPI_Recv(&word, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
  dma.fence();
}

TEST_F(Progress, LetsASolverReduceInPlainMpiAfterEachStep) {
  SKIP_UNLESS(is_any_mpi_call_enough);
  const auto inbox = area.allocate<int>(1);
  const Signal arrived = area.signal();
  for (int step = 1; step <= 20; ++step) {
    dma.put_value(inbox.on(next), step, arrived);
    dma.wait(arrived, static_cast<std::uint64_t>(step));
    dma.flush();
    EXPECT_EQ(sum_over_ranks(inbox.span()[0]), step * size);
  }
}

TEST_F(Progress, GivesAPeerItsTurnAtALockThatItsOwnerKeepsTaking) {
  SKIP_UNLESS(size > 1);
  constexpr int turns = 20;
  const auto words = area.allocate<int>(2);
  const auto lock = words.on(0).slice(0, 1);
  const auto count = words.on(0).slice(1, 1);
  for (std::array<int, 1> seen{}; (rank == 0 || rank == last) && seen[0] < turns;) {
    while (dma.compare_exchange(lock, 0, rank + 1) != 0) {
    }
    dma.get(seen, count).wait();
    if (rank == last) dma.put_value(count, ++seen[0]).wait();
    EXPECT_EQ(dma.compare_exchange(lock, rank + 1, 0), rank + 1);
  }
  dma.fence();
  EXPECT_EQ(words.span()[1], rank == 0 ? turns : 0);
}

TEST_F(Progress, GivesAPeerItsTurnAtALockWhileAnAreaIsHalfDropped) {
  SKIP_UNLESS(size == 2 && !one_node);
  std::optional<WindowArea> scratch(std::in_place, MPI_COMM_WORLD);
  if (rank == 0) scratch.reset();
  const auto words = area.allocate<int>(2);
  const auto lock = words.on(0).slice(0, 1);
  const auto turns = [&] { return std::atomic_ref(words.span()[1]).load(); };
  constexpr int wanted = 20;
  // The owner's only calls take and release the lock, and all of its time passes between the two.
  for (int had = 0; had < wanted; had = rank == 0 ? turns() : had + 1) {
    while (dma.compare_exchange(lock, 0, rank + 1) != 0) {
    }
    if (rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (rank == 1) dma.fetch_add(words.on(0).slice(1, 1), 1);
    EXPECT_EQ(dma.compare_exchange(lock, rank + 1, 0), rank + 1);
  }
  dma.fence();
  EXPECT_EQ(turns(), rank == 0 ? wanted : 0);
}

TEST_F(Progress, ComesFromALoopOfCallsThatNeverWait) {
  SKIP_UNLESS(size > 1 && !is_set("TRANSOM_PROGRESS_THREAD") && !any_thread_may_enter_mpi());
  const auto words = area.allocate<int>(2);
  const Signal own = area.signal();
  const auto spare = words.on(rank).slice(1, 1);
  std::array<int, 1> got{};
  int round = 0;
  const auto expect_served_by = [&](auto call) {
    ++round;
    if (rank == last) dma.put_value(words.on(0).slice(0, 1), round).wait();
    while (rank == 0 && std::atomic_ref(words.span(0)[0]).load() != round) call();
    dma.fence();
  };
  expect_served_by([&] { dma.get(got, spare); });
  expect_served_by([&] { dma.put(spare, got).wait(); });
  expect_served_by([&] { static_cast<void>(dma.put(spare, got).test()); });
  expect_served_by([&] { dma.put(spare, got).wait_source(); });
  expect_served_by([&] { dma.flush(); });
  expect_served_by([&] { dma.wait(own, 0); });
  expect_served_by([&] { static_cast<void>(dma.test(own, 0)); });
  expect_served_by([&] { dma.put(spare, got, own); });
  expect_served_by([&] { dma.notify(rank, own); });
  EXPECT_EQ(words.span()[0], rank == 0 ? round : 0);
}

TEST_F(Progress, SendsOffBatchedRequestsBeforeAWait) {
  SKIP_UNLESS(size > 1 && !by_gasnet &&
              sum_over_ranks(area.route(next) == Route::rma ? 1 : 0) == 0);
  const auto flag = area.allocate<int>(1);
  const Signal seen = area.signal();
  if (rank == 0) {
    dma.accumulate_value(flag.on(last), 7, Op::sum);
    dma.wait(seen, 1);
  } else if (rank == last) {
    while (dma.fetch_add(flag.on(last), 0) == 0) {
    }
    EXPECT_EQ(dma.fetch_add(flag.on(last), 0), 7);
    dma.notify(0, seen);
  }
}

TEST_F(Progress, ThreadNeedsThreadMultiple) {
  SKIP_UNLESS(!any_thread_may_enter_mpi());
  EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD, {.progress_thread = rank == last}),
               "MPI_THREAD_MULTIPLE");
  const ScopedVariable setting("TRANSOM_PROGRESS_THREAD", "maybe");
  EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD), "auto, on, off");
}

TEST_F(Progress, ThreadServesARankThatMakesNoCall) {
  SKIP_UNLESS(any_thread_may_enter_mpi());
  WindowArea served(MPI_COMM_WORLD, {.progress_thread = true});
  auto data = served.allocate<int>(100'000);
  auto done = served.allocate<int>(1);
  std::ranges::fill(data.span(), 3);
  Engine engine(served);
  engine.fence();
  if (rank == 0) {
    std::vector<int> got(data.size());
    engine.get(got, data.on(last)).wait();
    EXPECT_TRUE(got == contents(data));
    engine.fetch_add(done.on(last), 1);
  }
  while (rank == last && std::atomic_ref(done.span()[0]).load() == 0) std::this_thread::yield();
  served.close();
}

TEST_F(Progress, ThreadIsOneForAllAreasAndEndsWithTheLast) {
  SKIP_UNLESS(any_thread_may_enter_mpi() && one_node);
  const std::ptrdiff_t before = threads();
  WindowArea first(MPI_COMM_WORLD, {.progress_thread = true});
  WindowArea second(MPI_COMM_WORLD, {.progress_thread = true});
  const std::ptrdiff_t added = is_set("TRANSOM_PROGRESS_THREAD") ? 0 : 1;
  first.close();
  EXPECT_EQ(threads(), before + added);
  second.close();
  while (threads() != before) std::this_thread::yield();  // the system forgets it a moment later
}

TEST_F(Progress, FallsBackToMessagesOnAllRanks) {
  SKIP_UNLESS(size > 1 && !is_set("TRANSOM_PROGRESS_THREAD"));
  const ScopedVariable setting("TRANSOM_ROUTE", "auto");
  const spy::RefusedWindows refused;
  ::testing::internal::CaptureStderr();
  WindowArea fallen(MPI_COMM_WORLD);
  std::array<int, 1> word{};
  const auto exposed = fallen.expose(word);
  const std::string said = ::testing::internal::GetCapturedStderr();
  const bool has_hook = detail::progress_hook::is_available();
  const std::int64_t warnings =
      sum_over_ranks(said.find("travel as messages") != std::string::npos ? 1 : 0);
  EXPECT_EQ(warnings, has_hook || any_thread_may_enter_mpi() ? 0 : 1) << said;
  if (!one_node) {
    EXPECT_EQ(fallen.route(rank == 0 ? last : 0) != Route::rma, true);
    EXPECT_ERROR(RouteUnavailable, WindowArea(MPI_COMM_WORLD, {.route = Route::rma}),
                 "MPI_Win_create failed", "Leave the route unset");
  }

  Engine engine(fallen);
  const Request request = engine.put_value(exposed.on(next), rank + 1);
  if (has_hook || any_thread_may_enter_mpi()) {  // with which a thread has started
    request.wait();
    barrier_in_plain_mpi();
  }
  engine.fence();
  EXPECT_EQ(word[0], previous + 1);
  fallen.close();
}

std::optional<unsigned> place(std::uint64_t own, std::uint64_t busy, std::size_t index = 0) {
  const detail::Topology machine("package:2 l3:2 core:2 pu:2");
  return machine.place_helper(detail::Processors({own}), detail::Processors({busy}), index);
}

TEST(Placement, TakesTheNearestIdleProcessorOfThePackage) {
  EXPECT_EQ(place(0b0100, 0b0101), 3U);       // the other thread of the core
  EXPECT_EQ(place(0b1100, 0b1100, 1), 1U);    // the same cache
  EXPECT_EQ(place(0b0011, 0b0001'1111), 5U);  // the same package
  EXPECT_EQ(place(0b0011, 0b0001'1111, 2), 7U);
}

TEST(Placement, StaysOnTheRanksCoreIfNoneIsIdle) {
  EXPECT_EQ(place(0b1100, 0xff), 3U);
  EXPECT_EQ(place(0b0100, 0xff), std::nullopt);
  EXPECT_EQ(place(0xffff, 0xffff), std::nullopt);
}

}  // namespace
}  // namespace transom::test
