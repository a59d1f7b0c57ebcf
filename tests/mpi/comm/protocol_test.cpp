// The protocols of one node, with threads for ranks, so that ThreadSanitizer sees both sides. All
// data here is plain: only the protocol orders it.

#include "mpi/sync/small_allreduce.hpp"

#include <transom/area/detail/signal_words.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>

namespace transom::detail {
namespace {

class Protocols : public ::testing::TestWithParam<std::size_t> {
 protected:
  /// Runs `body(rank, allreduce)` for each rank.
  template <class Body>
  void run(Body body) {
    std::vector<SmallAllreduce::SharedState> states(ranks);
    std::vector<SmallAllreduce::SharedState*> shared;
    shared.reserve(ranks);
    for (SmallAllreduce::SharedState& state : states) shared.push_back(&state);
    std::vector<std::jthread> threads;
    threads.reserve(ranks);
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      threads.emplace_back([&, rank] {
        SmallAllreduce allreduce(shared, rank, std::nullopt);
        body(rank, allreduce);
      });
    }
  }

  static void reduce(SmallAllreduce& allreduce, std::span<const std::uint64_t> words = {},
                     std::size_t summed = 0) {
    allreduce.begin(words, {summed, {DataType::float64, Op::sum}, nullptr});
    sleep_until([&] { return allreduce.advance(); }, [&] { return allreduce.bell(); });
  }

  /// Only a ring ends these sleeps, so the test hangs if one is lost.
  template <class Done, class Bell>
  static void sleep_until(Done done, Bell bell) {
    while (!done()) {
      Doorbell* const armed = bell();
      const Doorbell::Ticket ticket = armed->arm();
      if (done()) return;
      if (bell() == armed) armed->sleep(ticket, std::chrono::hours(1));
    }
  }

  const std::size_t ranks = GetParam();
  const std::uint64_t steps = 2000 / ranks;
};

// One step of the butterfly, two, and three.
INSTANTIATE_TEST_SUITE_P(, Protocols, ::testing::Values(1, 2, 3, 8, 9, 65));

TEST_P(Protocols, OfAFenceOrderEveryRanksStores) {
  std::vector<std::uint64_t> inboxes(ranks * ranks);
  run([&](std::size_t rank, SmallAllreduce& allreduce) {
    for (std::uint64_t step = 1; step <= steps; ++step) {
      for (std::size_t to = 0; to < ranks; ++to) inboxes[to * ranks + rank] = step;
      reduce(allreduce);
      const auto own = std::span(inboxes).subspan(rank * ranks, ranks);
      EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(own, step)), ranks);
      reduce(allreduce);
    }
  });
}

TEST_P(Protocols, OfAgreementGiveAllTheSameOutcome) {
  std::vector<std::vector<double>> sums(ranks);
  const auto term = [](std::uint64_t turn) { return 1 / static_cast<double>(turn + 3); };
  double exact = 0;
  for (std::size_t turn = 0; turn < ranks; ++turn) exact += term(turn);
  run([&](std::size_t rank, SmallAllreduce& allreduce) {
    for (std::uint64_t step = 1; step <= steps; ++step) {
      const std::uint64_t turn = (rank + step) % ranks;
      reduce(allreduce, std::array{turn * step, std::bit_cast<std::uint64_t>(term(turn))}, 1);
      EXPECT_EQ(allreduce.outcome()[0], (ranks - 1) * step);
      EXPECT_NEAR(sums[rank].emplace_back(std::bit_cast<double>(allreduce.outcome()[1])), exact,
                  1e-12);
    }
  });
  EXPECT_EQ(sums, std::vector(ranks, sums[0]));
}

TEST_P(Protocols, OfASignalHandDataOverAndBack) {
  std::vector<std::uint64_t> slots(ranks);
  std::vector<SignalWords> emptied(ranks);
  SignalWords filled{};
  const auto wait = [](SignalWords& counter, std::uint64_t count) {
    sleep_until([&] { return value_of(address_of(&counter)) >= count; },
                [&] { return bell_of(address_of(&counter)); });
  };
  run([&](std::size_t rank, SmallAllreduce& /*allreduce*/) {
    for (std::uint64_t step = 1; step <= steps; ++step) {
      slots[rank] = step;
      increment(address_of(&filled));
      if (rank == 0) {
        wait(filled, step * ranks);
        EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(slots, step)), ranks);
        for (SignalWords& counter : emptied) increment(address_of(&counter));
      }
      wait(emptied[rank], step);
    }
  });
}

}  // namespace
}  // namespace transom::detail
