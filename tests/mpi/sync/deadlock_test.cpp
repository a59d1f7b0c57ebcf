// Waits that can never end throw, those that still can do not, and MPI_Finalize follows either.
#include "support/busy_core.hpp"
#include "support/finalize.hpp"

#include <poll.h>

#include <future>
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

TEST_F(Finalize, ByOneRankFailsWaitsThatSleep) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  const Signal signal = area.signal();
  Engine dma(area);
  const BusyCore busy;
  if (rank != size - 1) {
    EXPECT_ERROR(PeerError, dma.wait(signal, 1), "waits in vain", last_rank());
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

// On two nodes, rank 0 keeps its arrival back in the last fence, for the ack of a put.
TEST_F(Finalize, FollowsAFenceThatTimedOutBeforeTheLastRankCame) {
  start();
  WindowArea area(MPI_COMM_WORLD, {.timeout = std::chrono::seconds(rank == size - 1 ? 0 : 2)});
  const auto word = area.allocate<int>(1);
  Engine dma(area);
  for (int step = 0; step < 4; ++step) {
    if (rank == size - 1) dma.put_value(word.on(0), step);
    dma.fence();
  }
  if (rank != size - 1) {
    EXPECT_ERROR(Timeout, dma.fence(), "has waited 2 s for fence");
  }
  barrier_in_plain_mpi();
  if (rank == size - 1) dma.fence();
  barrier_in_plain_mpi();
  end();
}

}  // namespace
}  // namespace transom::test
