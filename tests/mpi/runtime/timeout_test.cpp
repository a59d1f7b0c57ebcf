#include "mpi/area/area_impl.hpp"
#include "support/busy_core.hpp"
#include "support/world.hpp"

#include <filesystem>
#include <fstream>
#include <random>

namespace transom::test {
namespace {

using namespace std::chrono_literals;

class Timeouts : public WithArea {
 protected:
  /// An area whose first rank gives up soon, once it has been built at leisure.
  struct Impatient {
    explicit Impatient(std::optional<Route> route = {})
        : area(MPI_COMM_WORLD, {.route = route, .progress_thread = false, .timeout = 1h}) {}
    ~Impatient() {
      limit(1h);
      area.close();
    }

    void limit(std::chrono::nanoseconds time) const {
      const detail::Team& team = detail::Access::inside(area)->context("a test").team;
      const_cast<detail::WaitPolicy&>(team.wait_policy()).timeout = time;
    }

    WindowArea area;
  };
};

TEST_F(Timeouts, EndAWaitForASignalWhichMayBeTriedAgain) {
  Impatient own;
  const Signal signal = own.area.signal();
  Engine engine(own.area);
  engine.notify(rank, signal);
  own.limit(50ms);
  EXPECT_ERROR(Timeout, engine.wait(signal, 2),
               "rank " + std::to_string(rank) + " has waited 50 ms", "to reach 2", "has had 1",
               "TRANSOM_TIMEOUT");
  own.limit(1h);
  engine.fence();
  engine.notify(next, signal);
  engine.wait(signal, 2);
}

TEST_F(Timeouts, EndAWaitThatSleeps) {
  Impatient own;
  const Signal signal = own.area.signal();
  const BusyCore busy;
  own.limit(20ms);
  EXPECT_ERROR(Timeout, Engine(own.area).wait(signal, 1), "has waited 20 ms");
}

TEST_F(Timeouts, NameATargetThatDoesNotServe) {
  SKIP_UNLESS(size > 1 && !is_set("TRANSOM_PROGRESS_THREAD") && !any_thread_may_enter_mpi());
  Impatient own(Route::message);
  const auto word = own.area.allocate<int>(1);
  Engine engine(own.area);
  barrier_in_plain_mpi();
  if (rank == last) std::this_thread::sleep_for(1s);
  if (rank == 0) {
    std::this_thread::sleep_for(200ms);
    own.limit(50ms);
    engine.put_value(word.on(last), 5);
    EXPECT_ERROR(Timeout, engine.flush(), "rank " + std::to_string(last) + " to serve",
                 "yet to answer");
    own.limit(1h);
  }
  barrier_in_plain_mpi();
  engine.fence();
  EXPECT_EQ(word.span()[0], rank == last ? 5 : 0);
}

TEST_F(Timeouts, LoseNoUpdateWhoseCallHasReturned) {
  SKIP_UNLESS(size > 1 && !is_set("TRANSOM_PROGRESS_THREAD") && !any_thread_may_enter_mpi());
  Impatient own(Route::message);
  const auto word = own.area.allocate<int>(1);
  Engine engine(own.area);
  barrier_in_plain_mpi();
  std::int64_t returned = 0;
  if (rank == last) std::this_thread::sleep_for(1500ms);
  if (rank == 0) {
    own.limit(50ms);
    try {
      for (; returned < 1'000'000; ++returned) engine.accumulate_value(word.on(last), 1, Op::sum);
    } catch (const Timeout&) {  // from flow control, unless this rank is too slow to meet that
    }
    own.limit(1h);
  }
  engine.fence();
  returned = sum_over_ranks(returned);
  EXPECT_EQ(word.span()[0], rank == last ? returned : 0);
}

TEST_F(Timeouts, DoNotEndAFlushOfAnotherRank) {
  SKIP_UNLESS(size > 2);
  Impatient own(Route::message);
  const auto word = own.area.allocate<int>(1);
  Engine engine(own.area);
  if (rank == last) std::this_thread::sleep_for(1s);
  if (rank == 0) {
    own.limit(500ms);
    engine.put_value(word.on(last), 1);
    engine.put_value(word.on(1), 1);
    engine.flush(1);
    own.limit(1h);
  }
  engine.fence();
  EXPECT_EQ(word.span()[0], rank == 1 || rank == last ? 1 : 0);
}

TEST_F(Timeouts, EndEveryKindOfRequestToARankThatIsAway) {
  SKIP_UNLESS(!one_node && !is_set("TRANSOM_PROGRESS_THREAD") && !any_thread_may_enter_mpi());
  const ScopedVariable setting("TRANSOM_ROUTE", "auto");
  Impatient own;
  const auto words = own.area.allocate<int>(2);
  const Signal arrived = own.area.signal();
  const auto gate =
      std::filesystem::temp_directory_path() /
      ("transom-away." + std::to_string(sum_over_ranks(rank == 0 ? std::random_device()() : 0)));
  Engine engine(own.area);
  // The last rank stays out of MPI until the file is there, so a call that blocks is a hang.
  const auto expect_timeout = [&](auto request) {
    engine.fence();
    barrier_in_plain_mpi();
    if (rank == last) {
      while (!std::filesystem::remove(gate)) std::this_thread::sleep_for(5ms);
    } else if (rank == 0) {
      std::this_thread::sleep_for(300ms);
      own.limit(50ms);
      EXPECT_ERROR(Timeout, (request(), engine.flush()), "rank " + std::to_string(last));
      own.limit(1h);
      std::ofstream{gate};
    }
  };
  expect_timeout([&] { engine.notify(last, arrived); });
  expect_timeout([&] { engine.put_value(words.on(last).slice(0, 1), 5, arrived); });
  expect_timeout([&] { engine.accumulate_value(words.on(last).slice(1, 1), 6, Op::sum); });
  engine.fence();
  EXPECT_EQ(contents(words), (rank == last ? std::vector{5, 6} : std::vector{0, 0}));
}

TEST_F(Timeouts, NameTheNeighbourThatAHaloWaitsFor) {
  SKIP_UNLESS(size > 1);
  Impatient own;
  const Grid<1> grid{{size}, {4}, {1}, {false}};
  std::vector<int> u(grid.cells(), rank);
  Halo halo(Engine(own.area), grid);
  if (rank == 0) {
    own.limit(50ms);
    EXPECT_ERROR(Timeout, halo.exchange(u), "rank 1's cells", "0 of its 1 neighbours");
  }
  barrier();
}

TEST_F(Timeouts, ComeFromTheEnvironmentUnlessAnOptionIsGiven) {
  const auto limit_of = [](const WindowAreaOptions& options) {
    WindowArea made(MPI_COMM_WORLD, options);
    const auto limit = detail::Access::inside(made)->context("a test").team.wait_policy().timeout;
    made.close();
    return limit;
  };
  {
    const ScopedVariable setting("TRANSOM_TIMEOUT", " 2 MIN ");
    EXPECT_EQ(limit_of({}), 2min);
    EXPECT_EQ(limit_of({.timeout = 0s}), std::nullopt);
  }
  const ScopedVariable setting("TRANSOM_TIMEOUT", rank == last ? "soon" : "");
  EXPECT_ERROR(InvalidArgument, limit_of({}), "TRANSOM_TIMEOUT is \"soon\"", "ms, s, min or h");
  EXPECT_ERROR(InvalidArgument, limit_of({.timeout = -1s}), "negative");
}

TEST_F(Timeouts, ThatAreNotSetLeaveOneNoticeInTheWholeJob) {
  WindowArea fresh(MPI_COMM_WORLD, {.progress_thread = false});
  const Signal signal = fresh.signal();
  const auto usual = std::exchange(detail::WaitTimer::until_notice, 200ms);
  ::testing::internal::CaptureStderr();
  {
    const std::jthread late([&] {
      std::this_thread::sleep_for(700ms);
      Engine(fresh).notify(rank, signal);
    });
    Engine(fresh).wait(signal, 1);
  }
  const std::string said = ::testing::internal::GetCapturedStderr();
  detail::WaitTimer::until_notice = usual;
  fresh.close();
  EXPECT_EQ(usual, 1min);
  const bool has_spoken = said.find("has waited 200 ms for a signal") != std::string::npos;
  EXPECT_EQ(sum_over_ranks(has_spoken ? 1 : 0), 1) << said;
  EXPECT_EQ(said.find("has waited"), said.rfind("has waited")) << said;
}

}  // namespace
}  // namespace transom::test
