#include "mpi/engine/check/side_bytes.hpp"

#include "support/environment.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

namespace transom::detail::checking {
namespace {

/// A plan whose destination has the given start and axes.
CopyPlan plan_onto(const CopyPlan::Cursor& start, std::span<const CopyPlan::Axis> axes,
                   std::size_t run) {
  return {{start, CopyPlan::Cursor()}, {}, axes, run};
}

CopyPlan::Axis axis_of(std::size_t extent, std::ptrdiff_t stride, std::size_t indices = 0) {
  return {extent, {CopyPlan::Step{stride, indices}, CopyPlan::Step{0, 0}}};
}

TEST(SideBytes, AreOnePatternInAnyOrderOfTheAxes) {
  // A box with gaps along three axes, one of which runs backwards.
  const std::array box{axis_of(96, 16), axis_of(96, 3072), axis_of(9, -400'000),
                       axis_of(5, 4'000'000)};
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  do {
    const std::array axes{box[order[0]], box[order[1]], box[order[2]], box[order[3]]};
    int patterns = 0;
    for_each_pattern(plan_onto({3'200'008, {}, 0}, axes, 16), destination,
                     [&](std::uintptr_t first, const RunPattern& pattern) {
                       ++patterns;
                       EXPECT_EQ(first, 8U);
                       EXPECT_EQ(pattern.run, 96U * 16);
                     });
    EXPECT_EQ(patterns, 1);
  } while (std::ranges::next_permutation(order).found);
}

TEST(SideBytes, AreCoveredWatchedAndPoisonedExactly) {
  std::mt19937 random(test::seed());
  for (int trial = 0; trial < 1000; ++trial) {
    const std::size_t run = std::array<std::size_t, 7>{1, 3, 4, 8, 16, 23, 101}[random() % 7];
    std::array<std::uint32_t, 4> list{};
    for (std::uint32_t& index : list) index = static_cast<std::uint32_t>(random() % 5);
    CopyPlan::Cursor start{0, {}, static_cast<std::ptrdiff_t>(run * (1 + random() % 2))};

    // Strides that nest, continue each other, interleave, are 0 or run backwards.
    std::vector<CopyPlan::Axis> axes;
    std::size_t length = run;
    for (std::size_t left = random() % 6; left > 0; --left) {
      const std::size_t extent = 2 + random() % 2;
      const std::size_t stride = random() % 4 == 0 ? random() % length : length + random() % 3;
      const bool is_backwards = random() % 4 == 0;
      axes.push_back(
          axis_of(extent, static_cast<std::ptrdiff_t>(stride) * (is_backwards ? -1 : 1)));
      length += (extent - 1) * stride;
      if (is_backwards) start.origin += (extent - 1) * stride;
    }
    if (random() % 3 == 0) {
      start.indices.data = std::as_bytes(std::span(list)).data();
      start.indices.width = sizeof list[0];
      axes.push_back(axis_of(list.size(), 0, 1));
    }
    std::ranges::shuffle(axes, random);
    std::vector<std::uint8_t> memory(length + 8 * run);
    const std::uintptr_t base = address_of(memory.data());
    start.origin += base;
    const CopyPlan plan = plan_onto(start, axes, run);

    std::vector<std::uint8_t> expected(memory.size());
    walk(plan.axes(), start, {}, [&](const CopyPlan::Cursor& to, const CopyPlan::Cursor& /*from*/) {
      std::memset(&expected[to.address() - base], 0xff, run);
    });
    poison_destination(plan);
    ASSERT_EQ(memory, expected) << trial;
    for_each_pattern(plan, destination, [](std::uintptr_t /*first*/, const RunPattern& pattern) {
      EXPECT_TRUE(pattern.is_nested());
    });
    const std::uint64_t digest = digest_of(plan, destination);
    for (int change = 0; change < 8; ++change) {
      const std::size_t at = random() % memory.size();
      memory[at] ^= static_cast<std::uint8_t>(1U << random() % 8);
      ASSERT_EQ(digest_of(plan, destination) != digest, expected[at] != 0) << trial;
      memory[at] = expected[at];
    }
  }
}

TEST(SideBytes, ShowAnyTwoValuesThatAreNegatedOrSwapped) {
  std::array<double, 21> values{};
  std::iota(values.begin(), values.end(), 1.0);
  const CopyPlan plan(address_of(values.data()), 0, sizeof values, sizeof(double));
  const std::uint64_t digest = digest_of(plan, destination);
  const auto original = values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      std::swap(values[i], values[j]);
      EXPECT_NE(digest_of(plan, destination), digest);
      values[i] = -original[i];
      values[j] = -original[j];
      EXPECT_NE(digest_of(plan, destination), digest);
      values = original;
    }
  }
}

}  // namespace
}  // namespace transom::detail::checking
