#include "tool/bench/harness/sampling.hpp"

#include "tool/bench/harness/busy_program.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

namespace transom::bench {
namespace {

/// A variant whose samples take these times in turn. A negative time marks a disturbed one.
struct Scripted {
  Sample take_sample() {
    const double time = script.at(taken++);
    return {Seconds(std::abs(time)), time < 0};
  }

  std::vector<double> script;
  std::size_t taken = 0;
  Samples samples{};
};

Scripted sampled(std::vector<double> script) {
  std::vector<Scripted> runs{{std::move(script)}};
  sample_interleaved(runs, 3);
  EXPECT_EQ(runs[0].taken, runs[0].script.size());
  return runs[0];
}

TEST(Sampling, TakesDisturbedSamplesAgain) {
  const Samples samples = sampled({10, -40, -50, 11, 12}).samples;
  EXPECT_EQ(samples.seconds, (std::vector<double>{10, 11, 12}));
  EXPECT_EQ(samples.attempts, (std::vector<std::size_t>{0, 3, 4}));
  EXPECT_EQ(samples.disturbed, 2U);
}

TEST(Sampling, GivesUpOnAMachineThatStaysBusy) {
  const Samples samples = sampled(std::vector(12, -40.0)).samples;
  EXPECT_EQ(samples.seconds.size(), 3U);
  EXPECT_EQ(samples.disturbed, 6U);
}

TEST(Sampling, RepeatsAWideSeriesAndKeepsTheSteadier) {
  EXPECT_EQ(sampled({10, 20, 30, 20, 21, 22}).samples.seconds, (std::vector<double>{20, 21, 22}));
  EXPECT_EQ(sampled({10, 20, 30, 1, 20, 90}).samples.seconds, (std::vector<double>{10, 20, 30}));
  EXPECT_EQ(sampled({-9, -9, -9, -9, -9, -9, 1, 2, 3}).samples.disturbed, 0U);
}

TEST(PreemptionMeters, NoticeABusyProgramOnTheSameCore) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    const BusyProgram neighbour;
    const PreemptionMeter meter;
    for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 10;) {
    }
    EXPECT_TRUE(meter.has_lost_core());
  });
}

TEST(PreemptionMeters, DoNotCountASleep) {
  const auto is_counted = [] {
    const PreemptionMeter meter;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return meter.has_lost_core();
  };
  int attempts = 0;  // A busy machine may really preempt some.
  while (attempts < 100 && is_counted()) ++attempts;
  EXPECT_LT(attempts, 100);
}

}  // namespace
}  // namespace transom::bench
