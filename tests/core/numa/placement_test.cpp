#include "core/numa/binding.hpp"
#include "core/numa/occupancy.hpp"
#include "support/matchers.hpp"

#include <transom/core.hpp>

#include <linux/filter.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <thread>

namespace transom::test {
namespace {

using detail::choose_nodes;
using detail::Topology;
using Nodes = std::vector<unsigned>;

/// Two sockets of 4 processors. Nodes 0 and 2 are large, and 1 and 3 small.
constexpr const char* two_sockets = "package:2 [numa(memory=64GB)] [numa(memory=16GB)] core:2 pu:2";

TEST(Placements, GoByTheFiguresThatHwlocHas) {
  const Topology topology(two_sockets);
  for (hwloc_obj_t node : topology.all_of(HWLOC_OBJ_NUMANODE)) {
    hwloc_location from{HWLOC_LOCATION_TYPE_CPUSET, {node->cpuset}};
    const bool is_small = node->os_index % 2 == 1;
    hwloc_memattr_set_value(topology.get(), HWLOC_MEMATTR_ID_BANDWIDTH, node, &from, 0,
                            is_small ? 800 : 100);
    hwloc_memattr_set_value(topology.get(), HWLOC_MEMATTR_ID_LATENCY, node, &from, 0,
                            is_small ? 130 : 90);
  }
  for (const unsigned socket : {0U, 1U}) {
    const auto choice = [&](const Placement& placement) {
      return choose_nodes(topology, placement, 4 * socket + 1);
    };
    EXPECT_EQ(choice(Placement::nearest()), Nodes{2 * socket});
    EXPECT_EQ(choice(Placement::best(Merit::bandwidth)), Nodes{2 * socket + 1});
    EXPECT_EQ(choice(Placement::best(Merit::latency)), Nodes{2 * socket});
    EXPECT_EQ(choice(Placement::best(Merit::capacity)), Nodes{2 * socket});
  }
}

TEST(Placements, GoByTheKindsOfMemoryWithoutFigures) {
  const Topology topology(two_sockets);
  EXPECT_EQ(choose_nodes(topology, Placement::best(Merit::bandwidth), 5), Nodes{2});
  topology.all_of(HWLOC_OBJ_NUMANODE).at(2)->subtype = strdup("HBM");
  EXPECT_EQ(choose_nodes(topology, Placement::best(Merit::bandwidth), 5), Nodes{2});
  EXPECT_EQ(choose_nodes(topology, Placement::best(Merit::latency), 5), Nodes{3});
  EXPECT_EQ(choose_nodes(topology, Placement::nearest(), 5), Nodes{3});
}

TEST(Placements, CheckTheNodesThatTheyName) {
  const Topology topology(two_sockets);
  EXPECT_EQ(choose_nodes(topology, Placement::interleave(), 0), (Nodes{0, 1, 2, 3}));
  EXPECT_EQ(choose_nodes(topology, Placement::bind({3, 1, 3}), 0), (Nodes{1, 3}));
  EXPECT_ERROR(InvalidArgument, choose_nodes(topology, Placement::prefer(4), 0), "node 4",
               "0, 1, 2, 3");
  EXPECT_ERROR(InvalidArgument, choose_nodes(topology, Placement::bind({}), 0), "no NUMA node");
  EXPECT_ERROR(InvalidArgument, NumaArea(Placement::bind({9999})), "9999");
}

TEST(Placements, OfWorkersTakeTheOtherCoresNearestFirst) {
  const Topology topology(two_sockets);
  EXPECT_EQ(topology.other_cores(detail::Processors::all(), 5), (Nodes{6, 0, 2}));
  EXPECT_EQ(topology.other_cores(detail::Processors({0b0011'1010}), 4), (Nodes{1, 3}));
}

/// Where the helper of a process on `own` is bound, if others on its node have claimed `others`.
Nodes helper_of(std::uint64_t own, bool has_workers, std::uint64_t others = 0) {
  const Topology topology("package:2 core:4 pu:2");
  const detail::Occupancy occupancy{detail::Processors({own}), has_workers};
  detail::Processors busy({others});
  busy.add(occupancy.claimed(topology).get());
  return occupancy.helper_binding(topology, busy, 0).members();
}

TEST(Placements, OfAHelperKeepOffTheCoresOfWorkers) {
  EXPECT_EQ(helper_of(0b1111, true), Nodes{4});
  EXPECT_EQ(helper_of(0b0101, true), Nodes{4});
  EXPECT_EQ(helper_of(0b0101, true, 0b11'0000), Nodes{6});
  EXPECT_EQ(helper_of(0b0101, true, 0xf0), (Nodes{0, 2}));
  EXPECT_EQ(helper_of(0b0011, true, 0xfc), (Nodes{0, 1}));
  EXPECT_EQ(helper_of(0xffff, true).size(), 16U);
}

TEST(Placements, OfAHelperMayShareTheCoreOfARankWithoutWorkers) {
  EXPECT_EQ(helper_of(0b0001, false), Nodes{1});
  EXPECT_EQ(helper_of(0b0011, false, 0xfc), Nodes{1});
}

/// Each test runs in a new process, which is bound to one processor as it loads the library.
class Occupancies : public ::testing::Test {
 protected:
  void SetUp() override {
    if (allowed.size() < 2) GTEST_SKIP() << "needs two processors";
    ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
    topology.bind(pthread_self(), allowed[0]);
  }
  void TearDown() override { topology.bind(pthread_self(), usual); }

  [[noreturn]] void exit_with_count() const {
    const auto occupancy = detail::Occupancy::of_process(topology);
    const std::size_t count = occupancy.processors.members().size();
    std::cerr << (count == allowed.size() ? "all" : std::to_string(count))
              << (occupancy.has_workers ? " with workers" : " alone");
    _exit(0);
  }

  const Topology topology;
  const detail::Processors usual = topology.binding();
  const Nodes allowed = [this] {
    detail::Processors all;
    all.add(hwloc_topology_get_topology_cpuset(topology.get()));
    return all.members();
  }();
};

TEST_F(Occupancies, AreTheBindingOfAProcessWithOneThread) {
  const ScopedVariable unbound("OMP_PROC_BIND", "FALSE");
  const ScopedVariable no_places("OMP_PLACES", "");
  const ScopedVariable no_list("GOMP_CPU_AFFINITY", "");
  const ScopedVariable no_policy("KMP_AFFINITY", "");
  EXPECT_EXIT(exit_with_count(), ::testing::ExitedWithCode(0), "1 alone");
}

TEST_F(Occupancies, AreTheWholeMachineIfOpenMpBindsAndCannotBeAsked) {
  for (const auto& [name, value] : {std::pair{"OMP_PROC_BIND", "true"},
                                    {"OMP_PLACES", "cores"},
                                    {"GOMP_CPU_AFFINITY", "0-1"},
                                    {"KMP_AFFINITY", "compact"}}) {
    const ScopedVariable binding(name, value);
    EXPECT_EXIT(exit_with_count(), ::testing::ExitedWithCode(0), "all with workers") << name;
  }
}

TEST(Placements, CountWhatTheProcessHadBeforeItsThreadWasNarrowed) {
  const Topology topology;
  const detail::Processors usual = topology.binding();
  if (usual.members().size() < 2) GTEST_SKIP() << "needs two processors";
  topology.bind(pthread_self(), usual.members()[0]);
  const auto occupancy = detail::Occupancy::of_process(topology);
  topology.bind(pthread_self(), usual);
  EXPECT_EQ(occupancy.processors.members(), usual.members());
  EXPECT_TRUE(occupancy.has_workers);
}

TEST(NumaAreas, BindOnThisMachine) {
  const unsigned node = NumaArea().nodes().at(0);
  const std::array<std::pair<Placement, int>, 3> cases{
      {{Placement::bind({node}), MPOL_BIND},
       {Placement::interleave({node}), MPOL_INTERLEAVE},
       {Placement::prefer(node), MPOL_PREFERRED}}};
  for (const auto& [placement, expected] : cases) {
    NumaArea area(placement);
    auto buffer = area.allocate<int>(100'000);
    EXPECT_EQ(area.nodes_of(buffer), Nodes{});
    std::ranges::fill(buffer.span(), 1);
    EXPECT_EQ(area.nodes_of(buffer), Nodes{node});
    int mode = -1;
    EXPECT_EQ(syscall(SYS_get_mempolicy, &mode, nullptr, 0, buffer.data(), MPOL_F_ADDR), 0);
    constexpr int preferred_many = 5;
    EXPECT_EQ(mode == preferred_many ? MPOL_PREFERRED : mode, expected);
    EXPECT_ERROR(InvalidArgument, NumaArea().nodes_of(buffer), "another area");
  }
}

// As a container does, for this one thread.
TEST(NumaAreas, ReportABindingThatIsForbidden) {
  std::thread([] {
    std::array<sock_filter, 4> rules{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_mbind},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
    const sock_fprog program{rules.size(), rules.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
      GTEST_SKIP() << "needs seccomp";
    }
    EXPECT_ERROR(Error, NumaArea(), "forbids", "not permitted");
  }).join();
}

TEST(Replicas, ChangeOnlyWhenRefreshed) {
  std::vector<int> table(6);
  std::iota(table.begin(), table.end(), 0);
  Replicas replicas(view(table).shape(2, 3).transpose());
  std::ranges::fill(table, 9);
  std::thread([&] {
    EXPECT_TRUE(std::ranges::equal(replicas.nearest(), std::array{0, 3, 1, 4, 2, 5}));
  }).join();
  replicas.refresh(table);
  EXPECT_TRUE(std::ranges::equal(replicas.nearest(), table));
  EXPECT_ERROR(InvalidArgument, replicas.refresh(view(table).slice(0, 5)), "5 elements");
}

TEST(Replicas, AreOneForEachSocketAndEachThreadReadsItsOwn) {
  const std::vector<unsigned> processors = Topology().process_binding().members();
  if (processors.size() < 2 || processors[1] != 1) GTEST_SKIP() << "needs processors 0 and 1";
  const Topology real;
  const ScopedVariable fake("HWLOC_SYNTHETIC", "package:2 [numa] [numa] pu:1");
  const std::array table{1, 2, 3};
  const Replicas replicas(table);
  EXPECT_EQ(replicas.copies(), 2U);
  std::array<std::span<const int>, 2> seen;
  for (const unsigned processor : {0U, 1U}) {
    std::thread([&] {
      real.bind(pthread_self(), processor);
      seen.at(processor) = replicas.nearest();
    }).join();
    EXPECT_TRUE(std::ranges::equal(seen.at(processor), table));
  }
  EXPECT_NE(seen[0].data(), seen[1].data());
}

}  // namespace
}  // namespace transom::test
