/// \file
/// The fixture of tests that start and end MPI themselves, and so are each a job of their own.
#pragma once

#include "support/world.hpp"

#include <string>

namespace transom::test {

class Finalize : public ::testing::Test {
 protected:
  void start(int level = MPI_THREAD_SINGLE) {
    MPI_Init_thread(nullptr, nullptr, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  static void end() {
    MPI_Finalize();
    const spy::Counts seen = spy::counts();
    EXPECT_GT(seen.windows_made, 0U);
    EXPECT_EQ(seen.windows_freed, seen.windows_made);
    EXPECT_EQ(seen.windows_live, 0U);
    EXPECT_EQ(seen.communicators_live, 0U);
    EXPECT_EQ(seen.offences, 0U);
  }

  [[nodiscard]] int next() const { return (rank + 1) % size; }
  [[nodiscard]] std::string last_rank() const { return "rank " + std::to_string(size - 1); }

  int rank = 0;
  int size = 0;
};

}  // namespace transom::test
