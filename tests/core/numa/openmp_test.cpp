// One rank that no launcher has bound, with OMP_PROC_BIND set. It has no parallel region, so the
// workers do not exist yet.

#include "core/numa/topology.hpp"

#include <transom/mpi.hpp>

#include <gtest/gtest.h>
#include <hwloc/linux.h>

#include <filesystem>
#include <fstream>
#include <thread>

// <omp.h> belongs to one compiler, and clang-tidy may have none.
extern "C" int omp_get_num_places();
extern "C" int omp_get_place_num_procs(int place);
extern "C" void omp_get_place_proc_ids(int place, int* processors);

namespace transom::test {
namespace {

/// It names itself a moment after its start.
pid_t find_progress_thread() {
  for (;; std::this_thread::yield()) {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      if (name == "transom-serve") return std::stoi(task.path().filename());
    }
  }
}

TEST(ProgressThreads, AreNotPinnedAmongTheWorkersOfOpenMp) {
  const detail::Topology topology;
  const std::vector<unsigned> before = topology.binding().members();
  const WindowArea area(MPI_COMM_WORLD, {.progress_thread = true});
  EXPECT_EQ(topology.binding().members(), before);
  if (omp_get_num_places() < 2) GTEST_SKIP() << "needs two places";

  const detail::Processors helper;
  TRANSOM_HWLOC(hwloc_linux_get_tid_cpubind, topology.get(), find_progress_thread(), helper.get());
  int shared = 0;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> members(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, members.data());
    shared += hwloc_bitmap_isset(helper.get(), static_cast<unsigned>(members.at(0)));
  }
  EXPECT_TRUE(shared == 0 || shared == omp_get_num_places())
      << "it is bound to " << ::testing::PrintToString(helper.members());
}

}  // namespace
}  // namespace transom::test
