#include "mpi/runtime/quirks.hpp"

#include <gtest/gtest.h>

namespace transom::detail::quirks {
namespace {

WindowFaults faults_of(const char* library, const char* window, bool is_multiple = false) {
  return {Library::named(library), {window, true, is_multiple}};
}

TEST(Quirks, FollowTheReleaseAndTheComponent) {
  EXPECT_TRUE(faults_of("Open MPI 4.1.4", "rdma window 3").has_unsafe_atomics);
  EXPECT_FALSE(faults_of("Open MPI 4.1.4", "ucx window 3").has_unsafe_atomics);
  EXPECT_FALSE(faults_of("Open MPI 4.1.4", "rdma window 3").botches_integers);
  EXPECT_TRUE(faults_of("Open MPI 4.1.4", "pt2pt window 3").has_unsafe_local_flush);
  EXPECT_TRUE(faults_of("Open MPI 4.1.4", "pt2pt window 3").has_blocking_calls);
  EXPECT_FALSE(faults_of("MPICH 4.0.2", "").has_blocking_calls);
  EXPECT_TRUE(faults_of("Open MPI 5.0.11", "rdma window 3").botches_integers);
  EXPECT_FALSE(faults_of("Open MPI 5.0.11", "ucx window 3").has_unsafe_atomics);
  EXPECT_TRUE(faults_of("Open MPI 5.0.11", "ucx window 3", true).has_unsafe_atomics);
  EXPECT_EQ(faults_of("Open MPI 5.0.11", "rdma window 3").most_runs, 32U);
  EXPECT_EQ(faults_of("Open MPI 5.0.11", "ucx window 3").most_runs, WindowFaults().most_runs);
  EXPECT_TRUE(Library::named("MPICH 4.0.2").may_hang_in_finalize());
  EXPECT_FALSE(Library::named("MPICH 5.0.1").may_hang_in_finalize());
}

TEST(Quirks, AreAssumedOfAnUnknownMpi) {
  for (const char* name :
       {"Intel(R) MPI Library 2021.9", "MPICH 3.4", "MPICH 14.0", "Open MPI 6.0", ""}) {
    EXPECT_TRUE(faults_of(name, "").botches_integers) << name;
    EXPECT_TRUE(faults_of(name, "").has_unsafe_local_flush) << name;
    EXPECT_TRUE(Library::named(name).may_hang_in_finalize()) << name;
  }
}

}  // namespace
}  // namespace transom::detail::quirks
