// Each of these starts and ends MPI itself, and so is a job of its own.
#include "support/world.hpp"

#include <poll.h>

#include <future>
#include <list>
#include <optional>
#include <stdexcept>
#include <thread>

namespace transom::test {
namespace {

using namespace std::chrono_literals;

template <class Step>
void repeat_for(std::chrono::milliseconds time, Step step) {
  const auto until = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < until) step();
}

class Finalize : public ::testing::Test {
 protected:
  void start(int level = MPI_THREAD_SINGLE) {
    MPI_Init_thread(nullptr, nullptr, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  static void end() {
    MPI_Finalize();
    const spy::Counts seen = spy::counts();
    EXPECT_GT(seen.windows_made, 0U);
    EXPECT_EQ(seen.windows_freed, seen.windows_made);
    EXPECT_EQ(seen.communicators_live, 0U);
    EXPECT_EQ(seen.offences, 0U);
  }

  [[nodiscard]] int next() const { return (rank + 1) % size; }
  [[nodiscard]] std::string last_rank() const { return "rank " + std::to_string(size - 1); }

  int rank = 0;
  int size = 0;
};

TEST_F(Finalize, IsOutlivedByEverything) {
  EXPECT_ERROR(InvalidState, WindowArea(MPI_COMM_WORLD), "before MPI_Init");
  start();
  WindowArea area(MPI_COMM_WORLD);
  auto buffer = area.allocate<int>(1'000'000);
  const Signal signal = area.signal();
  Engine dma(area);
  std::ranges::fill(buffer.span(), rank + 1);
  dma.fence();
  std::vector<int> got(4);
  const Request unfinished =
      dma.get(view(got).shape(2, 2).transpose(), buffer.on(next()).slice(0, 4));
  dma.put_value(buffer.on(next()).slice(9, 1), 0);
  end();

  EXPECT_EQ(got, std::vector(4, next() + 1));
  EXPECT_TRUE(unfinished.test());
  EXPECT_EQ(area.rank(), rank);
  EXPECT_EQ(buffer.span().back(), rank + 1);
  EXPECT_ERROR(InvalidState, buffer.on(next()), "MPI_Finalize");
  EXPECT_ERROR(InvalidState, dma.notify(0, signal), "MPI_Finalize");
  EXPECT_ERROR(InvalidState, WindowArea(MPI_COMM_WORLD), "after MPI_Finalize");
  area.close();
}

// As Fortran's bindings and profilers call it.
TEST_F(Finalize, WorksByItsProfilingName) {
  start();
  const WindowArea area(MPI_COMM_WORLD, {.route = Route::message});
  PMPI_Finalize();
  EXPECT_EQ(spy::counts().windows_live, 0U);
}

// Attributes are deleted in reverse order, so this one holds a rank up after Transom has finished.
// With many ranks, some have never answered that rank, and so MPI sees no reason for them to stay.
TEST_F(Finalize, WaitsForASlowRankThatHasSentToAll) {
  start();
  const auto dawdle = [](MPI_Comm, int, void*, void*) {
    std::this_thread::sleep_for(400ms);
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, dawdle, &key, nullptr);
  if (rank == 0) MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
  const WindowArea area(MPI_COMM_WORLD, {.route = Route::message});
  if (rank == 0) {
    for (int peer = 1; peer < size; ++peer) MPI_Send(nullptr, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  end();
}

TEST_F(Finalize, LeavesEachRankItsOwnMemory) {
  start();
  WindowArea all(MPI_COMM_WORLD, {.heap_bytes = 100'000});
  WindowArea alone(MPI_COMM_SELF, {.heap_bytes = 100'000});
  std::vector<std::pmr::list<int>> lists;
  std::vector<SharedBuffer<int>> buffers;
  std::vector<std::span<int>> spans;
  for (WindowArea* area : {&all, &alone}) {
    lists.emplace_back(100, 7, area->heap().resource());
    spans.push_back(buffers.emplace_back(area->allocate<int>(1'000'000)).span());
    std::ranges::fill(spans.back(), rank);
  }
  end();
  for (const auto& list : lists) EXPECT_EQ(std::ranges::count(list, 7), 100);
  for (const std::span<int> span : spans) {
    for (int& value : span) ++value;
    EXPECT_EQ(std::ranges::count(span, rank + 1), 1'000'000);
  }
}

TEST_F(Finalize, FreesAreasOfASessionAndOfTheWorld) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  start();
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  std::vector<WindowArea> areas;
  for (MPI_Comm one : {MPI_COMM_WORLD, comm, MPI_COMM_WORLD, comm}) {
    WindowArea& area = areas.emplace_back(one);
    const auto inbox = area.allocate<int>(1);
    Engine dma(area);
    dma.put_value(inbox.on(next()), rank + 1);
    dma.fence();
    EXPECT_EQ(inbox.span()[0], (rank + size - 1) % size + 1);
    if (areas.size() == 2) areas.clear();
  }
  PMPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  end();
#else
  GTEST_SKIP() << "needs sessions";
#endif
}

TEST_F(Finalize, FreesAreasOnOverlappingGroups) {
  start();
  std::vector<WindowArea> areas;
  areas.emplace_back(MPI_COMM_WORLD);  // without one, MPICH 4 may hang by itself across nodes
  for (int left_out = 0; left_out < size; ++left_out) {
    MPI_Comm others = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank == left_out ? 1 : 0, -rank, &others);
    areas.emplace_back(others);
    MPI_Comm_free(&others);
  }
  if (rank % 2 == 1) areas.clear();
  end();
}

TEST_F(Finalize, ServesRanksThatAreStillAtWork) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  auto buffer = area.allocate<int>(1);
  Engine dma(area);
  if (rank == 0) {
    dawdle();
    dma.put_value(buffer.on(size - 1), 6).wait();
    EXPECT_EQ(dma.fetch_add(buffer.on(size - 1), 1), 6);
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsTheOthersCollectives) {
  start();
  const WindowArea idle(MPI_COMM_WORLD);
  try {
    WindowArea area(MPI_COMM_WORLD);
    auto buffer = area.allocate<int>(1);
    Engine dma(area);
    dma.fence();
    dma.put_value(buffer.on(next()), 1);
    if (rank == size - 1) throw std::domain_error("the application gives up");
    EXPECT_ERROR(PeerError, dma.fence(), "fence cannot complete", last_rank(), "MPI_Finalize");
    EXPECT_ERROR(PeerError, area.allocate<int>(1), "allocate cannot complete", last_rank());
    EXPECT_ERROR(PeerError, area.close(), "close cannot complete", last_rank());
  } catch (const std::domain_error&) {
    EXPECT_EQ(rank, size - 1);
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsItsNeighboursExchanges) {
  start();
  const WindowArea area(MPI_COMM_WORLD);
  const Grid<2> grid{{1, size}, {30'000, 1}, {0, 1}, {false, true}};
  std::vector<double> u(grid.cells());
  Halo halo(Engine(area), grid);
  Halo unfinished(Engine(area), grid);
  halo.exchange(u);
  if (rank != size - 1) {
    EXPECT_ERROR(PeerError, halo.exchange(u), "cannot complete", "MPI_Finalize");
    unfinished.start(u);
  }
  end();
  EXPECT_ERROR(InvalidState, unfinished.finish(), "MPI_Finalize");
}

TEST_F(Finalize, ByAllOthersFailsAWait) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  if (rank == 0) {
    std::this_thread::sleep_for(600ms);  // so that they have long left
    const auto sent = static_cast<std::uint64_t>(size - 1);
    dma.wait(signal, sent);
    EXPECT_ERROR(PeerError, dma.wait(signal, sent + 1), "has had " + std::to_string(sent),
                 "MPI_Finalize");
  } else {
    dma.notify(0, signal);
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsARingOfWaits) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  for (std::uint64_t step = 1; step <= 3; ++step) {
    dma.notify(next(), signal);
    dma.wait(signal, step);
  }
  if (rank != size - 1) {
    EXPECT_ERROR(PeerError, dma.wait(signal, 4), "waits in vain", "has had 3", last_rank());
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsAWaitAndTheFenceBehindIt) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  if (rank == 0) {
    EXPECT_ERROR(PeerError, dma.wait(signal, 1), last_rank(), "MPI_Finalize");
  } else if (rank != size - 1) {
    EXPECT_ERROR(PeerError, dma.fence(), "fence", "MPI_Finalize");
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsWaitsOnDifferentAreas) {
  start();
  WindowArea one(MPI_COMM_WORLD);
  const WindowArea another(MPI_COMM_WORLD);
  const Signal signal = one.signal();
  if (rank == 0) {
    EXPECT_ERROR(PeerError, Engine(one).wait(signal, 1), last_rank(), "MPI_Finalize");
  } else if (rank != size - 1) {
    EXPECT_ERROR(PeerError, Engine(another).fence(), "fence", "MPI_Finalize");
  }
  end();
}

TEST_F(Finalize, ByOneRankSparesAWaitThatAnotherWillEnd) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  dma.fence();
  if (rank == 1) {
    repeat_for(1200ms, [&] { dma.progress(); });
    dma.notify(0, signal);
  }
  if (rank == 0) dma.wait(signal, 1);
  end();
}

TEST_F(Finalize, ByOneRankSparesAChainThatItsLastSignalStarts) {
  start();
  WindowArea area(MPI_COMM_WORLD, {.timeout = rank == 2 ? 2s : 0s});
  const Signal signal = area.signal();
  Engine dma(area);
  if (rank == 2) {  // from which the others have answers that it is stuck
    EXPECT_ERROR(Timeout, dma.wait(signal, 1), "a signal");
    repeat_for(300ms, [&] { dma.progress(); });
  } else {
    dma.wait(signal, 1);
  }
  if (rank == 1) repeat_for(1s, [&] { dma.progress(); });
  if (rank != 0) dma.notify(rank - 1, signal);
  end();
}

TEST_F(Finalize, ByOneRankFailsAThreadWithManyEngines) {
  start(MPI_THREAD_MULTIPLE);
  WindowArea area(MPI_COMM_WORLD, {.progress_thread = true});
  const Signal signal = area.signal();
  Engine dma(area);
  Engine spare(area);
  std::jthread([&] { spare.progress(); }).join();
  const Engine unused(area);
  if (rank != size - 1) {
    EXPECT_ERROR(PeerError, dma.wait(signal, 1), "in vain", last_rank());
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsTheWaitsOfAllThreads) {
  start(MPI_THREAD_MULTIPLE);
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  if (rank != size - 1) {
    Engine own(area);
    Engine handed_on(area);
    const auto wait = [&](Engine* dma) {
      EXPECT_ERROR(PeerError, dma->wait(signal, 1), "in vain", last_rank());
    };
    const std::jthread worker(wait, &handed_on);
    wait(&own);
  }
  end();
}

TEST_F(Finalize, ByOneRankSparesWaitsThatThreadsWillEnd) {
  start(MPI_THREAD_MULTIPLE);
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  const auto word = area.allocate<int>(1);
  if (rank == 0) {
    Engine dma(area);
    Engine handed_on(area);
    const std::jthread worker([&] {
      repeat_for(1200ms, [] {});
      handed_on.put_value(word.on(0), 1, signal);
      std::this_thread::sleep_for(1s);
      handed_on.notify(0, signal);
    });
    dma.wait(signal, 2);
  }
  end();
}

TEST_F(Finalize, ByOneRankSparesAWaitThatALoaderThreadWillEnd) {
  start();
  std::promise<const WindowArea*> built;
  Signal loaded;
  std::jthread loader([&] {  // older than the area, and asleep just as MPI's own threads are
    const WindowArea& area = *built.get_future().get();
    if (rank != 1) return;
    pollfd nothing{-1, 0, 0};
    poll(&nothing, 1, 1500);
    Engine(area).notify(1, loaded);
  });
  WindowArea area(MPI_COMM_WORLD);
  loaded = area.signal();
  built.set_value(&area);
  if (rank != 1) loader.join();
  if (rank != size - 1) Engine(area).wait(loaded, 1);
  if (rank == 1) {
    loader.join();
    Engine(area).notify(0, loaded);
  }
  end();
}

TEST_F(Finalize, FollowsADeadlockOfAFenceAndAWait) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  const auto stuck = [&] { rank == 0 ? dma.wait(signal, 1) : dma.fence(); };
  EXPECT_ERROR(PeerError, stuck(), "deadlock", "rank 0 waits for a signal",
               last_rank() + " waits for fence");
  barrier_in_plain_mpi();
  end();
}

TEST_F(Finalize, FollowsADeadlockOfAFenceAndAnExchange) {
  start();
  const WindowArea area(MPI_COMM_WORLD);
  Engine dma(area);
  const Grid<1> grid{{size}, {4}, {1}, {true}};
  std::vector<int> u(grid.cells());
  Halo halo(dma, grid);
  halo.exchange(u);
  const auto stuck = [&] { rank == 0 ? halo.exchange(u) : dma.fence(); };
  EXPECT_ERROR(PeerError, stuck(), "deadlock", "rank 0 waits for a halo exchange",
               last_rank() + " waits for fence");
  barrier_in_plain_mpi();
  end();
}

TEST_F(Finalize, FollowsADeadlockOfFencesOnDifferentAreas) {
  start();
  const WindowArea one(MPI_COMM_WORLD);
  const WindowArea another(MPI_COMM_WORLD);
  EXPECT_ERROR(PeerError, Engine(rank == 0 ? one : another).fence(), "deadlock",
               "waits for fence on another area");
  barrier_in_plain_mpi();
  end();
}

TEST_F(Finalize, FollowsALongWaitThatIsNoDeadlock) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  if (rank == 0) dma.wait(signal, 1);
  if (rank == size - 1) {
    std::this_thread::sleep_for(1200ms);
    dma.notify(0, signal);
  }
  dma.fence();
  end();
}

TEST_F(Finalize, ByOneRankSparesThreadsThatTakeTurns) {
  start(MPI_THREAD_MULTIPLE);
  WindowArea area(MPI_COMM_WORLD);
  const Signal turn = area.signal();
  if (rank == 0) {
    const auto play = [&](std::uint64_t first) {
      Engine dma(area);
      for (std::uint64_t count = first; count < 3; count += 2) {
        dma.wait(turn, count);
        if (count < 2) repeat_for(800ms, [] {});
        dma.notify(0, turn);
      }
    };
    const std::jthread other(play, 1);
    play(0);
  }
  end();
}

TEST_F(Finalize, ByOneRankFailsTheBuildingOfAnotherArea) {
  start();
  const WindowArea area(MPI_COMM_WORLD);
  if (rank != size - 1) {
    std::this_thread::sleep_for(600ms);  // so that it has long left
    EXPECT_ERROR(PeerError, WindowArea(MPI_COMM_WORLD), "to build an area", last_rank());
  }
  end();
}

TEST_F(Finalize, FollowsAFenceThatTimedOut) {
  start();
  WindowArea area(MPI_COMM_WORLD, {.timeout = std::chrono::seconds(rank == 0 ? 2 : 0)});
  Engine dma(area);
  if (rank == 0) {
    EXPECT_ERROR(Timeout, dma.fence(), "rank 0 has waited 2 s for fence",
                 area.node_ranks().size() == 3 ? "ranks 1, 2 have not entered" : "rank 1 has not");
    EXPECT_ERROR(InvalidState, dma.fence(), "an earlier fence was given up");
  }
  barrier_in_plain_mpi();
  end();
}

}  // namespace
}  // namespace transom::test
