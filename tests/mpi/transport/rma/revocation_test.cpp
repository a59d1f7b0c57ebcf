// Signals and strided puts leave as messages by default, and must still need nothing of their
// target but some MPI call. Without a progress hook, that takes revoking them.
#include "mpi/transport/factory.hpp"
#include "support/random_views.hpp"
#include "support/spy.hpp"
#include "support/world.hpp"

#include <filesystem>
#include <fstream>

namespace transom::test {
namespace {

class Revocation : public WithArea {
 protected:
  /// Keeps the hook from serving requests, where the route must do without one.
  [[nodiscard]] auto without_hook() const {
    return revokes ? std::make_unique<detail::progress_hook::Suspension>() : nullptr;
  }

  /// The signals that this rank has had, which must be no fewer than `least`.
  std::uint64_t count_of(const Signal& signal, std::uint64_t least) {
    dma.wait(signal, least);
    while (dma.test(signal, least + 1)) ++least;
    return least;
  }

  /// Rank 0 does `work`. If the last rank is the only other, it makes no MPI call meanwhile.
  template <class Work>
  void while_target_is_away(Work work) {
    const std::int64_t id = sum_over_ranks(rank == 0 ? std::random_device()() : 0);
    const auto flag =
        std::filesystem::temp_directory_path() / ("transom-away." + std::to_string(id));
    if (size == 2 && rank == last) {
      std::ofstream(flag).put('x');
      while (std::filesystem::exists(flag)) dawdle();
    } else if (rank == 0) {
      for (int found = 0; size == 2 && !std::filesystem::exists(flag); std::this_thread::yield()) {
        MPI_Iprobe(last, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
      }
      work();
      std::filesystem::remove(flag);
    }
  }

  const bool is_one_sided = detail::requested_route({}) == Route::rma;
  const bool is_usable = size > 1 && is_any_mpi_call_enough && !by_gasnet;
  const bool is_stopped_without_target = size == 2 && !is_direct(next) &&
                                         !detail::assumes_passive_progress &&
                                         !any_thread_may_enter_mpi();
  const std::uint64_t at_last = rank == last ? 1 : 0;
};

TEST_F(Revocation, LetsASignalledPutAndItsTestReturnWhileTheTargetMakesNoCall) {
  SKIP_UNLESS(is_usable && !is_one_sided);
  // Longer runs are one-sided where those need no help, which a test can only pretend.
  auto inbox = area.allocate<double>(detail::assumes_passive_progress ? 512 : 4096);
  const Signal arrived = area.signal();
  const auto values = counting(inbox.size(), 0.5);
  const std::size_t rest = values.size() - 1;
  const auto hookless = without_hook();
  dma.fence();
  if (rank == 0) {  // so that an earlier batch has been revoked
    dawdle();
    dma.put_value(inbox.on(last).slice(0, 1), 0, arrived).wait();
  }
  barrier_in_plain_mpi();
  while_target_is_away([&] {
    dma.put_value(inbox.on(last).slice(0, 1), values[0], arrived).wait_source();
    const Request request =
        dma.put(inbox.on(last).slice(1, rest), view(values).slice(1, rest), arrived);
    request.wait_source();
    for (int i = 0; i < 3 && is_stopped_without_target; ++i, dawdle()) {
      EXPECT_FALSE(request.test());
    }
  });
  dma.wait(arrived, 3 * at_last);
  EXPECT_TRUE(rank != last || contents(inbox) == values);
  dma.fence();
}

TEST_F(Revocation, LosesNothingToATimeoutInFlowControl) {
  SKIP_UNLESS(is_usable && !is_one_sided && is_stopped_without_target);
  constexpr std::size_t most = 2000;
  const auto limit = rank == 0 ? std::chrono::seconds(1) : std::chrono::seconds(100);
  WindowArea timed(MPI_COMM_WORLD, {.progress_thread = false, .timeout = limit});
  auto table = timed.allocate<std::size_t>(most);
  const Signal arrived = timed.signal();
  Engine engine(timed);
  engine.fence();
  std::size_t made = 0;
  while_target_is_away([&] {
    const auto flood = [&] {
      for (; made < most; ++made) {
        engine.put_value(table.on(1).slice(made, 1), made);
        engine.notify(1, arrived);
      }
    };
    EXPECT_ERROR(Timeout, flood(), "rank 1 to serve its requests");
  });
  engine.flush();
  const auto puts =
      static_cast<std::size_t>(sum_over_ranks(rank == 0 ? static_cast<std::int64_t>(made) + 1 : 0));
  EXPECT_TRUE(rank == 0 ||
              std::ranges::equal(table.span().first(puts), counting(puts, std::size_t{0})));
  timed.close();
}

TEST_F(Revocation, PutsDataInPlaceWhileItsTargetIsInPlainMpiAndNeverAgain) {
  SKIP_UNLESS(is_usable);
  auto table = area.allocate<int>(40'000);
  const Signal arrived = area.signal();
  const auto hookless = without_hook();
  const auto values = counting(table.size() / 2, 1);
  for (std::uint64_t round = 1; round <= 3; ++round) {
    if (rank == 0) {
      dawdle();
      dma.put(table.on(last).step(2), values);
      const Request request = dma.put_value(table.on(last).slice(1, 1), -1, arrived);
      if (round == 1) dma.flush();
      if (round == 2) request.wait();
      while (round == 3 && !request.test()) {
      }
    }
    barrier_in_plain_mpi();
    EXPECT_EQ(table.span()[39'998], rank == last ? 20'000 : 0);
    EXPECT_EQ(table.span()[1], rank == last ? -1 : 0);
    std::ranges::fill(table.span(), 0);
    dma.fence();  // in which the target finds the messages
    EXPECT_TRUE(is_zeroed(table));
    EXPECT_EQ(count_of(arrived, round * at_last), round * at_last);
    dma.fence();
  }
}

TEST_F(Revocation, DeliversGetsOfEveryShapeWhileTheirTargetIsInPlainMpi) {
  SKIP_UNLESS(is_usable);
  auto table = area.allocate<int>(100);
  std::iota(table.span().begin(), table.span().end(), 0);
  const std::array picks{29, 28};
  std::vector<int> got(30, -1);
  std::vector<int> expected = got;
  const auto hookless = without_hook();
  dma.fence();
  barrier_in_plain_mpi();
  if (rank == 0) {
    dawdle();
    for (std::size_t i = 0; i < 20; ++i) {  // enough to make the batch a message
      dma.get(view(got).slice(i, 1), table.on(last).slice(3 * i, 1));
      expected[i] = static_cast<int>(3 * i);
      if (i == 5) dma.get(view(got).slice(20, 4).step(2), table.on(last).slice(70, 2));
      if (i == 9) dma.get(view(got).select(picks), table.on(last).slice(80, 2));
    }
    dma.flush();
    std::ranges::copy(std::array{70, -1, 71, -1, -1, -1, -1, -1, 81, 80}, &expected[20]);
  }
  EXPECT_EQ(got, expected);
  barrier_in_plain_mpi();
  dma.fence();
}

TEST_F(Revocation, HasAtMostAFewThousandGetsToCarryOut) {
  SKIP_UNLESS(is_usable && revokes && is_stopped_without_target);
  constexpr std::size_t count = 10'000;
  auto table = area.allocate<std::size_t>(count);
  std::iota(table.span().begin(), table.span().end(), 0);
  std::vector<std::size_t> got(count);
  const auto hookless = without_hook();
  dma.fence();
  barrier_in_plain_mpi();
  if (rank == 0) {
    std::size_t most_calls = 0;
    const auto count_calls = [&](auto call) {
      const std::size_t before = spy::counts().one_sided;
      call();
      most_calls = std::max(most_calls, spy::counts().one_sided - before);
    };
    dawdle();
    for (std::size_t i = 0; i < count; ++i) {
      count_calls([&] { dma.get(view(got).slice(i, 1), table.on(last).slice(i, 1)); });
    }
    count_calls([&] { dma.flush(); });
    EXPECT_LE(most_calls, 6500U);
    EXPECT_EQ(got, counting(count, std::size_t{0}));
  }
  barrier_in_plain_mpi();
  dma.fence();
}

TEST_F(Revocation, MayBeRepeatedWhileTheTargetStaysInPlainMpi) {
  SKIP_UNLESS(is_usable);
  const Signal arrived = area.signal();
  const auto hookless = without_hook();
  for (int i = 0; rank == 0 && i < 4; ++i) {
    if (i == 0) dawdle();
    dma.notify(last, arrived);
    dma.flush();
  }
  barrier_in_plain_mpi();
  dma.fence();
  EXPECT_EQ(count_of(arrived, 4 * at_last), 4 * at_last);
}

TEST_F(Revocation, IsNotNeededForAFlushToATargetThatIsKnownToBeAway) {
  SKIP_UNLESS(is_usable && revokes && is_stopped_without_target);
  auto table = area.allocate<int>(100'000);
  const auto values = counting(table.size() / 2, 1);
  const auto hookless = without_hook();
  dma.fence();
  barrier_in_plain_mpi();
  if (rank == 0) {
    const std::vector<int> earlier(values.size(), -1);
    dma.put(table.on(last).step(2), earlier);
    dma.flush();
    const std::size_t before = spy::counts().batches;
    dma.put(table.on(last).step(2), values);
    dma.flush();
    EXPECT_EQ(spy::counts().batches, before);
  }
  barrier_in_plain_mpi();
  dma.fence();
  for (std::size_t i = 0; rank == last && i < values.size(); ++i) {
    ASSERT_EQ(table.span()[2 * i], values[i]);
  }
}

TEST_F(Revocation, IsNotRepeatedForATargetThatCallsTransomOnlyBetweenFlushes) {
  SKIP_UNLESS(is_usable && revokes && is_stopped_without_target);
  constexpr int rounds = 20;
  auto table = area.allocate<int>(100'000);
  const Signal turn = area.signal();
  const auto hookless = without_hook();
  dma.fence();
  int rounds_with_messages = 0;
  for (int round = 1; round <= rounds; ++round) {
    const std::vector<int> values(table.size() / 2, round);
    barrier_in_plain_mpi();
    if (rank == 0) {
      const std::size_t before = spy::counts().batches;
      dma.put(table.on(last).step(2), values);
      dma.flush();
      rounds_with_messages += spy::counts().batches != before ? 1 : 0;
    }
    barrier_in_plain_mpi();
    EXPECT_EQ(table.span()[99'998], rank == last ? round : 0);
    // An exchange of signals, by which the target acks all that it has been sent.
    if (rank == 0) dma.notify(last, turn);
    dma.wait(turn, static_cast<std::uint64_t>(round));
    if (rank == last) dma.notify(0, turn);
  }
  EXPECT_LT(rounds_with_messages, rounds);
  dma.fence();
}

TEST_F(Revocation, LetsATestAndASignalReturnWhileATargetThatIsAwayComputes) {
  SKIP_UNLESS(is_usable && revokes && is_stopped_without_target);
  auto table = area.allocate<int>(100'000);
  const Signal arrived = area.signal();
  const std::vector<int> earlier(table.size() / 2, -1);
  const auto values = counting(table.size() / 2, 1);
  const auto hookless = without_hook();
  dma.fence();
  barrier_in_plain_mpi();
  if (rank == 0) dma.put(table.on(last).step(2), earlier).wait();
  barrier_in_plain_mpi();
  while_target_is_away([&] {
    EXPECT_FALSE(dma.put(table.on(last).step(2), values).test());
    dma.notify(last, arrived);
  });
  dma.wait(arrived, at_last);
  EXPECT_EQ(table.span()[99'998], rank == last ? 50'000 : 0);
  dma.fence();
}

TEST_F(Revocation, LetsAStreamPassFlowControlWhileItsTargetIsInPlainMpi) {
  SKIP_UNLESS(is_usable);
  constexpr std::size_t puts = 700;
  auto table = area.allocate<std::size_t>(puts);
  const Signal arrived = area.signal();
  const auto hookless = without_hook();
  for (std::size_t i = 0; rank == 0 && i < puts; ++i) {
    dma.put_value(table.on(last).slice(i, 1), i, arrived);
  }
  barrier_in_plain_mpi();
  dma.wait(arrived, puts * at_last);
  EXPECT_TRUE(rank != last || contents(table) == counting(puts, std::size_t{0}));
  dma.fence();
  EXPECT_EQ(count_of(arrived, 0), puts * at_last);
}

TEST_F(Revocation, TakesOnlyTheRestOfAStreamThatItsTargetHasBegun) {
  SKIP_UNLESS(is_usable);
  constexpr std::size_t begun = 3;
  constexpr std::size_t puts = 30;
  auto table = area.allocate<int>(2 * puts);
  const Signal arrived = area.signal();
  const auto hookless = without_hook();
  const auto values = counting(table.size(), 1);
  std::vector<int> expected(table.size());
  for (std::size_t i = 0; i < puts; ++i) {
    if (i == begun) {
      dma.wait(arrived, begun * at_last);
      std::ranges::fill(table.span(), 0);
      std::ranges::fill(expected, 0);
      barrier_in_plain_mpi();
    }
    const auto source = view(values).slice(2 * i, i % 10 == 9 ? 2 : 1);
    if (rank == 0) dma.put(table.on(last).slice(2 * i, source.size()), source, arrived);
    if (rank == last) std::copy_n(&values[2 * i], source.size(), &expected[2 * i]);
  }
  dma.flush();
  barrier_in_plain_mpi();
  EXPECT_EQ(contents(table), expected);
  dma.fence();
  EXPECT_EQ(count_of(arrived, 0), puts * at_last);
}

TEST_F(Revocation, CarriesOutEachRequestOnceWhenItRacesWithTheTarget) {
  SKIP_UNLESS(is_usable);
  constexpr std::size_t puts = 150;  // of each thread
  const std::size_t threads = any_thread_may_enter_mpi() ? 2 : 1;
  auto table = area.allocate<std::size_t>(threads * puts * 16);
  const auto arrived = area.signals(threads);
  const auto hookless = without_hook();
  const auto send = [&](std::size_t thread) {
    Engine engine(area);
    Random random(seed() + thread);
    for (std::size_t i = 0; i < puts; ++i) {
      const std::vector<std::size_t> values(8, i + 1);
      engine.put(table.on(last).slice((thread * puts + i) * 16, 16).step(2), values,
                 arrived[thread]);
      if (below(random, 2) == 0) engine.flush();
    }
    engine.flush();
  };
  if (rank == 0) {
    const auto other = threads > 1 ? std::jthread(send, 1) : std::jthread();
    send(0);
  }

  // The target turns from Transom to plain MPI and back, and clears what each signal announces.
  MPI_Request done = MPI_REQUEST_NULL;
  PMPI_Ibarrier(MPI_COMM_WORLD, &done);
  std::vector<std::size_t> seen(threads);
  const auto take_arrived = [&] {
    for (std::size_t thread = 0; thread < threads; ++thread) {
      for (std::size_t& i = seen[thread]; i < puts && dma.test(arrived[thread], i + 1); ++i) {
        for (std::size_t word = 0; word < 16; word += 2) {
          EXPECT_EQ(std::exchange(table.span()[(thread * puts + i) * 16 + word], 0), i + 1);
        }
      }
    }
  };
  Random random(seed());
  for (int is_done = 0; rank == last && is_done == 0; take_arrived()) {
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::microseconds(below(random, 400));
    do {
      MPI_Test(&done, &is_done, MPI_STATUS_IGNORE);
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < end);
  }
  finish(done);
  take_arrived();
  EXPECT_EQ(seen, std::vector(threads, puts * at_last));
  dma.fence();
  EXPECT_TRUE(is_zeroed(table));
  for (std::size_t thread = 0; thread < threads; ++thread) {
    EXPECT_EQ(count_of(arrived[thread], 0), puts * at_last);
  }
}

}  // namespace
}  // namespace transom::test
