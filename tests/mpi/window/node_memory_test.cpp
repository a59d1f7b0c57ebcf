#include "mpi/runtime/node_memory.hpp"

#include "core/util/arithmetic.hpp"
#include "support/world.hpp"

#include <unistd.h>

#include <fstream>

namespace transom::test {
namespace {

namespace fs = std::filesystem;
using detail::mib;

/// The system's files, made up.
class NodeMemory : public ::testing::Test {
 protected:
  NodeMemory() {
    write("proc/meminfo", "MemTotal: 9 kB\nMemAvailable: 819200 kB\nSwapFree: 1024 kB\n");
  }
  ~NodeMemory() override { fs::remove_all(root); }

  void write(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }

  const fs::path root = fs::temp_directory_path() / ("transom-root-" + std::to_string(getpid()));
};

TEST_F(NodeMemory, IsLimitedByRamAndSwap) {
  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(detail::memory_limit_for_window(1, root).bytes, 801 * mib);
}

TEST_F(NodeMemory, IsLimitedByAnyEnclosingControlGroup) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", std::to_string(100 * mib));
  write("sys/fs/cgroup/job/memory.current", std::to_string(70 * mib));
  write("sys/fs/cgroup/job/memory.stat",
        "anon 5\ninactive_file " + std::to_string(10 * mib) + "\n");
  const detail::MemoryLimit room = detail::memory_limit_for_window(1, root);
  EXPECT_EQ(room.bytes, 40 * mib);
  EXPECT_NE(room.limit.find("limit of 100 MiB"), std::string::npos) << room.limit;
}

TEST_F(NodeMemory, IsLimitedByTheOlderControlGroups) {
  write("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", std::to_string(64 * mib));
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", std::to_string(4 * mib));
  EXPECT_EQ(detail::memory_limit_for_window(1, root).bytes, 60 * mib);
}

// These run with a /dev/shm of 64 MiB, a container's default. Given a larger window, MPICH 4.0 dies
// of SIGBUS and Open MPI 4.1 hangs.
using DISABLED_SmallShm = WithArea;  // NOLINT(readability-identifier-naming)

TEST_F(DISABLED_SmallShm, RefusesOnEveryRankAndCarriesOn) {
  EXPECT_ERROR(OutOfMemory, area.allocate<char>(96 * mib / ranks), "cannot allocate 96 MiB on host",
               "/dev/shm has", "--shm-size");
  EXPECT_ERROR(OutOfMemory, area.allocate<char>(rank == last ? 96 * mib : 0), "/dev/shm has");
  auto buffer = area.allocate<char>(rank == last ? 24 * mib : 0);
  std::ranges::fill(buffer.span(), 1);
}

TEST_F(DISABLED_SmallShm, CountsMemoryThatIsNotYetTouched) {
  WindowArea other(MPI_COMM_WORLD);
  auto untouched = area.allocate<char>(28 * mib / ranks);
  EXPECT_ERROR(OutOfMemory, other.allocate<char>(40 * mib / ranks), "/dev/shm has");
  other.close();
}

TEST_F(DISABLED_SmallShm, CanBeFilledByGrowingLess) {
  area.trim();
  const std::size_t free_bytes = fs::space("/dev/shm").available;
  std::vector<SharedBuffer<char>> live;
  const auto fill = [&] {
    while (live.size() < 1000)
      std::ranges::fill(live.emplace_back(area.allocate<char>(mib / 4)).span(), 1);
  };
  EXPECT_ERROR(OutOfMemory, fill(), "/dev/shm has");
  EXPECT_GT(live.size() * ranks * mib / 4, free_bytes * 3 / 4);
  live.clear();
  EXPECT_EQ(area.allocate<char>(rank == 0 ? 30 * mib : 0).size(), rank == 0 ? 30 * mib : 0);
}

}  // namespace
}  // namespace transom::test
