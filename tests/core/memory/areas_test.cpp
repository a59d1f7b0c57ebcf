#include "core/memory/pages.hpp"
#include "core/memory/scratch.hpp"
#include "support/area_suite.hpp"

#include <fstream>

namespace transom::test {
namespace {

std::shared_ptr<Area> make_file_area() {
  const Scratch file;
  return std::make_shared<HostArea>(HostAreaOptions{.file = file.path});
}

std::shared_ptr<Area> make_pool_of_pool() {
  NumaArea near;
  PoolArea lower(near);
  return std::make_shared<PoolArea>(lower);
}

INSTANTIATE_TEST_SUITE_P(
    OnTheHost, AnyArea,
    ::testing::Values(kind_of<HostArea>("host"),
                      kind_of<HostArea>("huge", HostAreaOptions{Pages::transparent_huge}),
                      AreaKind{"file", make_file_area}, kind_of<NumaArea>("numa"),
                      kind_of<NumaArea>("interleaved", Placement::interleave()),
                      AreaKind{"pool", make_pool_of_pool}),
    ::testing::PrintToStringParamName());

/// What /proc/self/smaps says of the mapping that begins at or before an address.
std::string flags_of(const void* address) {
  std::ifstream maps("/proc/self/smaps");
  bool is_inside = false;
  for (std::string line; std::getline(maps, line);) {
    if (const std::size_t dash = line.find('-'); dash < line.find(' ')) {
      is_inside = std::stoull(line, nullptr, 16) <= detail::address_of(address) &&
                  detail::address_of(address) < std::stoull(line.substr(dash + 1), nullptr, 16);
    }
    if (is_inside && line.starts_with("VmFlags")) return line;
  }
  return {};
}

TEST(HostAreas, AskForHugePages) {
  const auto transparent = HostArea({.pages = Pages::transparent_huge}).allocate<char>(1);
  EXPECT_EQ(detail::address_of(transparent.data()) % (2U << 20U), 0U);
  EXPECT_NE(flags_of(transparent.data()).find(" hg"), std::string::npos);

  HostArea reserved({.pages = Pages::explicit_huge});
  EXPECT_ERROR(OutOfMemory, reserved.allocate<char>(std::size_t{1} << 44U), "vm.nr_hugepages");
  try {
    const auto buffer = reserved.allocate<char>(1);
    EXPECT_NE(flags_of(buffer.data()).find(" ht"), std::string::npos);
  } catch (const OutOfMemory&) {
    GTEST_SKIP() << "the system has reserved no huge pages";
  }
}

}  // namespace
}  // namespace transom::test
