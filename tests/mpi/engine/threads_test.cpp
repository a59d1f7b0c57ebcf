#include "support/world.hpp"

namespace transom::test {
namespace {

class Threads : public WithArea {
 protected:
  template <class Work>
  static void in_threads(std::size_t count, Work work) {
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (std::size_t i = 0; i < count; ++i) threads.emplace_back(work, i);
    for (std::thread& thread : threads) thread.join();
  }
};

TEST_F(Threads, ShareAnAreaWithAnEngineEach) {
  SKIP_UNLESS(all_shared || threads_may_take_turns_in_mpi());
  constexpr std::size_t count = 3;
  constexpr std::size_t laps = 50;
  auto inbox = area.allocate<std::size_t>(count * laps);
  auto total = area.allocate<std::size_t>(1);
  const auto arrived = area.signals(count);
  in_threads(count, [&](std::size_t thread) {
    Engine own(area);
    for (std::size_t lap = 0; lap < laps; ++lap) {
      const std::size_t slot = thread * laps + lap;
      own.put_value(inbox.on(next).slice(slot, 1), slot, arrived[thread]);
      own.fetch_add(total.on(0), 1);
      own.wait(arrived[thread], lap + 1);
      EXPECT_EQ(inbox.span()[slot], slot);
    }
  });
  dma.fence();
  EXPECT_EQ(total.span()[0], rank == 0 ? count * laps * ranks : 0);
}

TEST_F(Threads, DropBuffersWhileAnotherAllocates) {
  std::vector<SharedBuffer<int>> doomed(200);
  for (auto& buffer : doomed) buffer = area.allocate<int>(100);
  std::thread dropper([&] {
    for (; !doomed.empty(); std::this_thread::yield()) doomed.pop_back();
  });
  for (int i = 0; i < 200; ++i) {
    auto buffer = area.allocate<int>(100);
    EXPECT_TRUE(is_zeroed(buffer));
    std::ranges::fill(buffer.span(), 1);
  }
  dropper.join();
  EXPECT_EQ(area.statistics().bytes_in_use, 0U);
}

TEST_F(Threads, TakeTurnsAtEveryCallFromThreadSerialized) {
  SKIP_UNLESS(threads_may_take_turns_in_mpi());
  const Grid<1> grid{{size}, {4}, {1}, {true}};
  Halo halo(dma, grid);
  const Signal arrived = area.signal();
  for (int step = 1; step <= 3; ++step) {
    in_threads(1, [&](std::size_t) {
      std::vector<int> u(grid.cells(), 10 * step + rank);
      halo.exchange(u);
      EXPECT_EQ((std::array{u.front(), u.back()}),
                (std::array{10 * step + previous, 10 * step + next}));
      const auto inbox = area.allocate<int>(1);
      dma.put_value(inbox.on(next), step, arrived);
      dma.wait(arrived, static_cast<std::uint64_t>(step));
      EXPECT_EQ(inbox.span()[0], step);
      dma.fence();
    });
  }
}

TEST_F(Threads, AreKeptOutOfMpiBelowThreadSerialized) {
  SKIP_UNLESS(!threads_may_take_turns_in_mpi());
  auto inbox = area.allocate<int>(2);
  barrier();
  in_threads(1, [&](std::size_t) {
    Engine own(area);
    own.put_value(inbox.on(rank).slice(0, 1), 1).wait();
    if (!is_direct(next)) {
      std::array<int, 1> got{};
      EXPECT_ERROR(InvalidState, own.get(got, inbox.on(next).slice(1, 1)), "MPI_THREAD_SERIALIZED");
    }
    if (area.route(next) != Route::shared) {
      EXPECT_ERROR(InvalidState, own.fence(), "MPI_THREAD_MULTIPLE");
    }
    if (all_shared) own.fence();
    EXPECT_ERROR(InvalidState, area.allocate<int>(1), "allocate", "MPI_THREAD_MULTIPLE");
  });
  dma.fence();
  EXPECT_EQ(contents(inbox), (std::vector{1, 0}));
}

}  // namespace
}  // namespace transom::test
