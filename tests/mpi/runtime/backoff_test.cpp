// How a wait chooses between spinning, yielding and sleeping, and what ends a sleep.

#include "mpi/runtime/backoff.hpp"

#include "mpi/runtime/contention.hpp"
#include "support/busy_core.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

namespace transom::detail {
namespace {

using namespace std::chrono_literals;

class Yields : public ::testing::Test {
 protected:
  void yield(int count, Contention::Clock::duration each) {
    for (int i = 0; i < count; ++i, now += each) core.note_yield(now, now + each);
  }

  /// How many waits may sleep before the next yield.
  int count_sleeps(bool has_spun) {
    int count = 0;
    for (; core.is_busy(now); ++count) core.note_sleep(has_spun);
    return count;
  }

  Contention core;
  Contention::Clock::time_point now{1h};
};

TEST_F(Yields, ThatComeBackAtOnceGoOn) {
  yield(1000, 5us);
  core.note_spin();
  EXPECT_FALSE(core.is_busy(now));
}

TEST_F(Yields, StopForLongerTheMoreOftenTheyLoseTheCore) {
  yield(1, 4ms);
  EXPECT_TRUE(core.is_busy(now));
  EXPECT_FALSE(core.is_busy(now + 2ms));
  for (int i = 0; i < 100; ++i) {
    yield(3, 1us);  // which the scheduler has ignored
    yield(1, 4ms);
  }
  EXPECT_TRUE(core.is_busy(now + 200ms));
  EXPECT_FALSE(core.is_busy(now + 300ms));
}

TEST_F(Yields, ThatAreSeldomSlowDoNotAddUp) {
  for (int i = 0; i < 100; ++i) {
    yield(100, 1us);
    yield(1, 4ms);
  }
  EXPECT_EQ(count_sleeps(false), 1);
}

TEST_F(Yields, ResumeWhenSpinningDoesNotPay) {
  yield(10, 4ms);
  for (int wait = 1; wait <= 1000; ++wait) {
    core.note_spin();
    if (wait % 10 == 0) core.note_sleep(true);
  }
  EXPECT_EQ(count_sleeps(true), 12);
  core.note_spin();
  EXPECT_FALSE(core.is_busy(now));
}

/// These sleeps would outlast the test's time limit.
TEST(Doorbells, DoNotSleepOnATicketFromBeforeARing) {
  Doorbell bell;
  const Doorbell::Ticket first = bell.arm();
  bell.ring();
  bell.sleep(first, 1h);
  EXPECT_NE(bell.arm(), first);  // another waiter
  bell.sleep(first, 1h);
}

TEST(Doorbells, WakeAllSleepers) {
  Doorbell bell;
  const auto sleep = [&bell, ticket = bell.arm()] { bell.sleep(ticket, 1h); };
  const std::jthread one(sleep);
  const std::jthread another(sleep);
  std::this_thread::sleep_for(5ms);
  bell.ring();
}

TEST(Doorbells, EndASleepAtItsLimit) {
  Doorbell bell;
  const auto start = std::chrono::steady_clock::now();
  bell.sleep(bell.arm(), 2ms);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 2ms);
}

bool is_armed(const Doorbell& bell) {
  return reinterpret_cast<const std::atomic<Doorbell::Ticket>&>(bell) % 2 != 0;
}

/// Takes turns until the first one that asks for a poll and has given way. Returns whether the bell
/// was armed in an earlier turn.
bool arms_before_giving_way(Backoff backoff) {
  Doorbell bell;
  bool was_armed = false;
  while (!backoff.pause(&bell) || !backoff.is_yielding()) {
    was_armed = is_armed(bell);
  }
  return was_armed;
}

TEST(Backoffs, SleepOnlyOnABusyCoreAndStillPoll) {
  for (const bool is_oversubscribed : {false, true}) {
    {
      const test::BusyCore busy;
      EXPECT_TRUE(arms_before_giving_way(Backoff(is_oversubscribed)));
    }
    EXPECT_FALSE(arms_before_giving_way(Backoff(is_oversubscribed)));
  }
}

TEST(Backoffs, ThatPollMpiSleepUnlessRanksOutnumberProcessors) {
  for (const bool is_oversubscribed : {false, true}) {
    const test::BusyCore busy;
    Doorbell bell;
    for (Backoff backoff(is_oversubscribed); !backoff.is_yielding();)
      backoff.pause_after_mpi(&bell);
    EXPECT_EQ(is_armed(bell), !is_oversubscribed);
  }
}

TEST(Backoffs, YieldInTheFirstTurnOnlyIfRanksOutnumberProcessors) {
  for (const bool is_oversubscribed : {false, true}) {
    Contention::of_this_thread() = {};
    Doorbell bell;
    static_cast<void>(Backoff(is_oversubscribed).pause(&bell));
    EXPECT_EQ(Backoff::is_core_contested(), is_oversubscribed);
  }
}

}  // namespace
}  // namespace transom::detail
