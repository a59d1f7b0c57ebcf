#include "mpi/area/check/access_table.hpp"

#include "support/environment.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

namespace transom::detail::checking {
namespace {

TEST(ClaimTables, FindWhatAPlainListFinds) {
  std::vector<std::uint64_t> memory(16'000);
  AccessTable& table = AccessTable::create(std::as_writable_bytes(std::span(memory)));
  std::map<AccessTable::Id, MemoryAccess> list;
  std::mt19937 random(test::seed());
  std::array<int, 3> outcomes{};  // free, in conflict, full

  for (int step = 0; step < 20'000; ++step) {
    const MemoryAccess wanted{{static_cast<int>(random() % 2), 0, random() % 2000},
                              1 + random() % 40,
                              static_cast<AccessMode>(random() % 3),
                              {}};
    const bool conflicts = std::ranges::any_of(list, [&](const auto& entry) {
      const MemoryAccess& held = entry.second;
      return held.first < wanted.end() && wanted.first < held.end() &&
             (held.mode != wanted.mode || held.mode == AccessMode::writes);
    });
    ASSERT_EQ(table.find_conflict(wanted, true) != nullptr, conflicts) << step;
    const AccessTable::Id id = table.add(wanted);
    ++outcomes.at(id == 0 ? 2 : conflicts ? 1 : 0);
    ASSERT_TRUE(id == 0 || list.emplace(id, wanted).second);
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
