#include "core/pages.hpp"
#include "support/area_suite.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace transom::test {
namespace {

namespace fs = std::filesystem;

/// A path in the temporary folder, which is removed afterwards.
struct Scratch {
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { fs::remove(path); }

  fs::path path = fs::temp_directory_path() / ("transom area " + std::to_string(getpid()));
};

std::shared_ptr<Area> make_pool_of_pool() {
  NumaArea near;
  PoolArea lower(near);
  return std::make_shared<PoolArea>(lower);
}

INSTANTIATE_TEST_SUITE_P(
    OnTheHost, AnyArea,
    ::testing::Values(kind_of<HostArea>("host"),
                      kind_of<HostArea>("huge", HostAreaOptions{Pages::transparent_huge}),
                      AreaKind{"file",
                               [] {
                                 return std::make_shared<HostArea>(
                                     HostAreaOptions{.file = Scratch().path});
                               }},
                      kind_of<NumaArea>("numa"),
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

// This is the stored format, which later releases must keep.
TEST(HostAreas, LayBuffersOutInAFileAndFindThemAgain) {
  const Scratch file;
  const auto for_each_buffer = [&](auto visit) {
    HostArea area({.file = file.path});
    visit(area.allocate<char>(3), 'a');
    visit(area.allocate<char>(5000), 'b');
    visit(area.allocate<char>(1, {.alignment = 65536}), 'c');
  };
  for_each_buffer([](Buffer<char> buffer, char letter) {
    EXPECT_EQ(std::ranges::count(buffer.span(), 0), buffer.size());
    std::ranges::fill(buffer.span(), letter);
  });
  std::string expected(65537, '\0');
  expected.replace(0, 3, 3, 'a').replace(4096, 5000, 5000, 'b').back() = 'c';
  std::ifstream stored(file.path);
  EXPECT_TRUE(std::string(std::istreambuf_iterator(stored), {}) == expected);

  EXPECT_EQ(HostArea({.file = file.path}).allocate<char>(1).size(), 1U);  // which cuts nothing off
  for_each_buffer([](const Buffer<char>& buffer, char letter) {
    EXPECT_EQ(std::ranges::count(buffer.span(), letter), buffer.size());
  });
}

TEST(HostAreas, NameAFileThatTheyCannotUse) {
  const Scratch file;
  EXPECT_ERROR(InvalidArgument, HostArea({.file = file.path / "below"}), "below", "No such file");
  EXPECT_ERROR(InvalidArgument, HostArea({.file = "/dev/null"}), "not a regular file");
  EXPECT_ERROR(InvalidArgument, HostArea({Pages::transparent_huge, file.path}), "huge pages");
  HostArea area({.file = file.path});
  EXPECT_ERROR(InvalidArgument, HostArea({.file = file.path}), "another area");

  // A limit on the size of files stands in for a full disk.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{10'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto first = area.allocate<char>(100);
  const auto outcome = throws<OutOfMemory>(
      [&] { return area.allocate<char>(std::size_t{1} << 36U); }, {"transom area", "too large"});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(outcome);
  EXPECT_EQ(fs::file_size(file.path), 100U);
}

}  // namespace
}  // namespace transom::test
