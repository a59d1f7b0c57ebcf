#include "core/memory/range_allocator.hpp"

#include "support/matchers.hpp"
#include "support/random_views.hpp"

#include <algorithm>

namespace transom::test {
namespace {

TEST(RangeAllocator, PrefersTheTightestHole) {
  detail::RangeAllocator ranges(1000);
  ranges.take(0, 1000);
  ranges.release(100, 300);
  ranges.release(600, 50);
  EXPECT_EQ(ranges.find(50, 1), 600U);
  EXPECT_EQ(ranges.find(51, 1), 100U);
  EXPECT_EQ(ranges.find(50, 128), 128U);
  EXPECT_EQ(ranges.find(301, 1), std::nullopt);
}

TEST(RangeAllocator, NeverOverlapsAndJoinsAllItGetsBack) {
  constexpr std::size_t capacity = 4096;
  detail::RangeAllocator ranges(capacity);
  std::string map(capacity, '.');
  std::vector<std::pair<std::size_t, std::size_t>> live;
  const auto release = [&](std::size_t index) {
    ranges.release(live[index].first, live[index].second);
    map.replace(live[index].first, live[index].second, live[index].second, '.');
    live[index] = live.back();
    live.pop_back();
  };

  Random random(seed());
  for (int step = 0; step < 20000; ++step) {
    if (!live.empty() && below(random, 5) < 2) {
      release(below(random, live.size()));
      continue;
    }
    const std::size_t bytes = 1 + below(random, 100);
    const std::size_t alignment = std::size_t{1} << below(random, 6);
    const auto offset = ranges.find(bytes, alignment);
    if (!offset) {
      ASSERT_EQ(map.find(std::string(bytes + alignment, '.')), std::string::npos);
      continue;
    }
    ASSERT_EQ(*offset % alignment, 0U);
    ASSERT_EQ(map.substr(*offset, bytes), std::string(bytes, '.'));
    ranges.take(*offset, bytes);
    map.replace(*offset, bytes, bytes, '#');
    live.emplace_back(*offset, bytes);
  }
  while (!live.empty()) release(0);
  EXPECT_EQ(ranges.find(capacity, 1), 0U);
}

}  // namespace
}  // namespace transom::test
