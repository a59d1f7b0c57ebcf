#include "mpi/area/check/access_table.hpp"

#include "support/environment.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <random>
#include <vector>

namespace transom::detail::checking {
namespace {

using ByteSet = std::bitset<4096>;

/// A nested pattern of fewer than 2,000 bytes. Many have the same strides, as boxes of an array do.
RunPattern random_pattern(std::mt19937& random) {
  RunPattern pattern{1 + random() % (random() % 2 == 0 ? 3 : 40)};
  for (std::size_t left = random() % 4; left > 0; --left) {
    const std::uint64_t length = pattern.length();
    const std::uint64_t stride = random() % 3 == 0 ? length + random() % 9 : (length / 48 + 1) * 48;
    const std::uint64_t count = 2 + random() % 7;
    if (count * stride < 2000) pattern.axes = {{{count, stride}, pattern.axes[0], pattern.axes[1]}};
  }
  return pattern;
}

ByteSet byte_set(std::uint64_t first, const RunPattern& pattern) {
  if (pattern.period() == 0) return ~ByteSet() >> (ByteSet().size() - pattern.run) << first;
  const ByteSet row = byte_set(first, pattern.row());
  ByteSet all;
  for (std::uint64_t i = 0; i < pattern.axes[0].count; ++i) all |= row << i * pattern.period();
  return all;
}

TEST(RunPatterns, OverlapFirstWhereTheirBytesDo) {
  std::mt19937 random(test::seed());
  for (int trial = 0; trial < 50'000; ++trial) {
    const std::array patterns{random_pattern(random), random_pattern(random)};
    const std::array<std::uint64_t, 2> at{random() % 300, random() % 300};
    const ByteSet both = byte_set(at[0], patterns[0]) & byte_set(at[1], patterns[1]);
    const auto found = first_overlap(at[0], patterns[0], at[1], patterns[1]);
    ASSERT_EQ(found.has_value(), both.any()) << trial;
    if (!found) continue;
    const ByteSet up_to_its_end = byte_set(0, {found->first + found->bytes});
    ASSERT_TRUE((both & up_to_its_end) == byte_set(found->first, {found->bytes})) << trial;
  }
}

TEST(ClaimTables, FindWhatAPlainListFinds) {
  std::vector<std::uint64_t> memory(19'000);
  AccessTable& table = AccessTable::create(std::as_writable_bytes(std::span(memory)));
  std::map<AccessTable::Id, std::pair<MemoryAccess, ByteSet>> list;
  std::mt19937 random(test::seed());
  std::array<int, 3> outcomes{};  // free, in conflict, full

  for (int step = 0; step < 20'000; ++step) {
    const Location first{static_cast<int>(random() % 2), static_cast<std::uint32_t>(random() % 3),
                         random() % 2000};
    const MemoryAccess wanted{
        first, random_pattern(random), static_cast<AccessMode>(random() % 3), {}};
    const ByteSet bytes = byte_set(first.offset, wanted.pattern);
    const bool conflicts = std::ranges::any_of(list, [&](const auto& entry) {
      const auto& [held, held_bytes] = entry.second;
      return held.first.rank == first.rank && held.first.window == first.window &&
             (held.mode != wanted.mode || held.mode == AccessMode::writes) &&
             (held_bytes & bytes).any();
    });
    ASSERT_EQ(table.find_conflict(wanted, true) != nullptr, conflicts) << step;
    const AccessTable::Id id = table.add(wanted);
    ++outcomes.at(id == 0 ? 2 : conflicts ? 1 : 0);
    ASSERT_TRUE(id == 0 || list.try_emplace(id, wanted, bytes).second);
    for (std::size_t drops = random() % 256 == 0 ? list.size() / 2 : 0; drops > 0; --drops) {
      const auto doomed = std::next(list.begin(), static_cast<long>(random() % list.size()));
      table.remove(doomed->first);
      list.erase(doomed);
    }
  }
  EXPECT_GT(std::ranges::min(outcomes), 0);
}

}  // namespace
}  // namespace transom::detail::checking
