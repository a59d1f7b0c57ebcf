// Under --gtest_repeat, each repeat gets the next schedule, and the next seed from TEST_SEED on.
#include "sim/sim.hpp"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

namespace transom::sim {
namespace {

class Schedules final : public ::testing::EmptyTestEventListener {
  void OnTestIterationStart(const ::testing::UnitTest& /*all*/, int iteration) override {
    const char* const first = std::getenv("TEST_SEED");  // NOLINT(concurrency-mt-unsafe)
    const auto seed = static_cast<unsigned>(iteration + (first != nullptr ? std::stoi(first) : 0));
    constexpr std::array kinds{Schedule::late, Schedule::random, Schedule::eager};
    configure({.schedule = kinds.at(seed % 3), .one_queue = seed % 2 == 1, .seed = seed});
    std::printf("TEST_SEED=%u\n", seed);
  }
};

[[maybe_unused]] const bool is_listening =
    (::testing::UnitTest::GetInstance()->listeners().Append(new Schedules), true);

}  // namespace
}  // namespace transom::sim
