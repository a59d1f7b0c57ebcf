// Several engines on a rank, and what an error leaves of their requests.
#include "support/world.hpp"

#include <atomic>

namespace transom::test {
namespace {

class Engines : public WithArea {
 protected:
  static constexpr std::size_t count = 4;
  static constexpr std::size_t values_each = 100;

  /// Not adjacent, so that they take the inline way into a batch.
  void put_share(Engine& engine, std::size_t index) const {
    for (std::size_t slot = index; slot < inbox.size(); slot += count) {
      engine.put_value(inbox.on(next).slice(slot, 1), static_cast<int>(slot) + 1);
    }
  }

  SharedBuffer<int> inbox = area.allocate<int>(count * values_each);
};

TEST_F(Engines, AreAllCompletedByOnesFence) {
  const auto words = area.allocate<int>(3000);
  std::ranges::fill(words.span(rank), rank + 1);
  dma.fence();
  std::vector<Engine> engines;
  std::vector<int> got(words.size());
  for (std::size_t i = 0; i < count; ++i) put_share(engines.emplace_back(area), i);
  engines[0].get(view(got).slice(0, 10), words.on(next).slice(0, 10));
  engines[1].get(view(got).slice(10, 2989), words.on(next).slice(10, 2989));
  for (Engine& engine : engines) engine.accumulate_value(words.on(next).slice(2999, 1), 5, Op::sum);
  dma.fence();
  EXPECT_EQ(contents(inbox), counting(inbox.size(), 1));
  EXPECT_EQ(std::ranges::count(got, next + 1), 2999);
  EXPECT_EQ(words.span()[2999], rank + 21);
}

TEST_F(Engines, KeepTheirScatteredPutsWhenTheyAreMoved) {
  auto first = std::make_unique<Engine>(area);
  put_share(*first, 0);
  Engine second(std::move(*first));
  EXPECT_THROW(put_share(*first, 1), InvalidState);
  first.reset();
  put_share(second, 1);
  Engine third(area);
  put_share(third, 2);
  third = std::move(second);
  put_share(third, 3);
  dma.fence();
  EXPECT_EQ(contents(inbox), counting(inbox.size(), 1));
}

// On one node, those take different routes.
TEST_F(Engines, ScatterInTurnsToAllocatedAndExposedMemory) {
  std::vector<int> array(inbox.size());
  const auto exposed = area.expose(array);
  for (std::size_t index = 0; index < count; ++index) {
    put_share(dma, index);
    for (std::size_t slot = index; slot < array.size(); slot += count) {
      dma.put_value(exposed.on(next).slice(slot, 1), static_cast<int>(slot) + 7);
    }
  }
  dma.fence();
  EXPECT_EQ(contents(inbox), counting(inbox.size(), 1));
  EXPECT_EQ(array, counting(array.size(), 7));
}

TEST_F(Engines, ScatterStreaksOfRunsOfEachLength) {
  constexpr std::size_t pitch = 20;  // and so beyond the longest run that a scatter takes
  constexpr std::size_t streak = 50;
  const auto table = area.allocate<int>(pitch * pitch * streak);
  const auto values = counting(table.size(), 1);
  std::vector<int> expected(table.size());
  for (std::size_t run = 0; run < pitch * streak; ++run) {
    const auto part = view(values).slice(run * pitch, run / streak);
    dma.put(table.on(next).slice(run * pitch, part.size()), part);
    std::copy_n(&values[run * pitch], part.size(), &expected[run * pitch]);
  }
  dma.fence();
  EXPECT_EQ(contents(table), expected);
}

TEST_F(Engines, OfThreadsAreCompletedByALaterFenceAtAnyThreadLevel) {
  const auto wide = area.allocate<int>(count * 50'000);
  std::vector<Engine> kept;
  while (kept.size() < count) kept.emplace_back(area);
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      put_share(kept[i], i);
      const auto run = counting(50'000, static_cast<int>(i) * 50'000);
      Engine(area).put(wide.on(next).slice(i * run.size(), run.size()), run);
    });
  }
  threads.clear();
  dma.fence();
  EXPECT_EQ(contents(inbox), counting(inbox.size(), 1));
  EXPECT_TRUE(contents(wide) == counting(wide.size(), 0));
}

TEST_F(Engines, ThatAreInUseLoseNothingToAFence) {
  constexpr std::size_t total = 20'000;
  const auto table = area.allocate<std::size_t>(2 * total);
  const auto issued_by_previous = area.allocate<std::size_t>(2);
  std::atomic<std::size_t> issued = 0;
  const std::jthread worker([&] {
    Engine own(area);
    for (std::size_t i = 0; i < total; issued = ++i) {
      own.put_value(table.on(next).slice(2 * i, 1), i + 1);
      if (i % 512 == 0) std::this_thread::yield();
    }
  });
  std::size_t missing = 0;
  for (std::size_t lap = 0, least_issued = 0; least_issued < total; ++lap) {
    const std::size_t before = issued;
    dma.put_value(issued_by_previous.on(next).slice(lap % 2, 1), before);
    dma.fence();
    const std::size_t due = issued_by_previous.span()[lap % 2];
    for (std::size_t i = 0; i < due; ++i) missing += table.span()[2 * i] != i + 1 ? 1U : 0U;
    // Not by MPI: at MPI_THREAD_SERIALIZED, the test's own calls must not run beside the worker's.
    least_issued = dma.all_reduce(before, Op::min);
  }
  EXPECT_EQ(missing, 0U);
}

TEST_F(Engines, ThatAreInUseNeedOnlyMpiAtTheirTargetDuringAFence) {
  SKIP_UNLESS(size > 1 && any_thread_may_enter_mpi() && is_any_mpi_call_enough);
  std::array<int, 1> word{};
  const auto exposed = area.expose(word);
  int done = 0;
  std::jthread worker;
  if (rank == 0) {
    Engine own(area);
    own.put_value(inbox.on(last).slice(0, 1), 1);
    own.accumulate_value(inbox.on(last).slice(1, 1), 2, Op::sum);
    dma.accumulate_value(inbox.on(last).slice(2, 1), 3, Op::sum);
    worker = std::jthread([&, engine = std::move(own)]() mutable {
      dawdle();
      engine.put_value(exposed.on(last), 4);
      engine.flush();
      MPI_Send(&done, 1, MPI_INT, last, 2, MPI_COMM_WORLD);
    });
  }
  if (rank == last) MPI_Recv(&done, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  dma.fence();
  const std::array had{inbox.span()[0], inbox.span()[1], inbox.span()[2], word[0]};
  EXPECT_EQ(had, (rank == last ? std::array{1, 2, 3, 4} : std::array{0, 0, 0, 0}));
}

TEST_F(Engines, ThrowOnlyOnceTheyHaveFinishedWithTheApplicationsMemory) {
  const auto table = area.allocate<int>(50'000);
  std::ranges::fill(table.span(rank), 7);
  dma.fence();
  for (const std::size_t length : {std::size_t{10}, table.size()}) {
    std::vector<int> got(length);
    std::array<int, 2> too_few{};
    dma.get(got, table.on(next).slice(0, length));
    EXPECT_ERROR(InvalidArgument, dma.get(too_few, table.on(next).slice(0, 3)), "get");
    EXPECT_EQ(got, std::vector(length, 7));
    std::ranges::fill(got, -1);  // as its next owner might
    dma.fence();
    EXPECT_EQ(got, std::vector(length, -1));
  }
}

// Open MPI 4's pt2pt component hangs in a local flush after such gets.
TEST_F(Engines, FreeTheDestinationsOfLongGetsFromSeveralRanks) {
  constexpr std::size_t length = 12'000;
  const auto table = area.allocate<double>(length);
  std::ranges::fill(table.span(rank), rank + 1);
  dma.fence();
  std::vector<double> got(2 * length);
  const auto get_both = [&](Engine& engine) {
    std::ranges::fill(got, 0);
    const Request first = engine.get(view(got).slice(0, length), table.on(next));
    return std::array{first, engine.get(view(got).slice(length, length), table.on(previous))};
  };
  const auto expect_both = [&] {
    EXPECT_EQ(std::count(got.begin(), got.begin() + length, next + 1), length);
    EXPECT_EQ(std::count(got.begin() + length, got.end(), previous + 1), length);
  };
  for (const Request& request : get_both(dma)) request.wait_source();
  expect_both();
  {
    Engine brief(area);
    get_both(brief);
  }
  expect_both();
}

TEST_F(Engines, ThatHaveGoneLeaveRequestsThatCanBeWaitedFor) {
  static_assert(std::is_trivially_copyable_v<Request>);
  constexpr std::size_t engines = 700;  // more than an area keeps the channels of
  auto buffer = area.allocate<int>(engines);
  std::vector<Request> requests;
  for (std::size_t i = 0; i < engines; ++i) {
    requests.push_back(Engine(area).put_value(buffer.on(next).slice(i, 1), static_cast<int>(i)));
  }
  for (const Request& request : requests) request.wait();
  barrier();
  EXPECT_EQ(contents(buffer), counting(engines, 0));
}

TEST_F(Engines, ThatHaveGoneLeaveRequestsThatOutliveTheirWindow) {
  WindowArea own(MPI_COMM_WORLD);  // in which nothing else holds the window
  auto buffer = own.allocate<int>(1'000'000);
  const Request request = Engine(own).put_value(buffer.on(next).slice(0, 1), rank + 1);
  static_cast<void>(request.test());
  buffer = {};
  const std::size_t before = own.statistics().bytes_reserved;
  own.trim();
  EXPECT_LT(own.statistics().bytes_reserved, before);
  EXPECT_TRUE(request.test());
  own.close();
}

}  // namespace
}  // namespace transom::test
