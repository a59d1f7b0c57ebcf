#pragma once

#include "mpi/sync/deadlock_detector.hpp"
#include "support/heap_count.hpp"

#include <gtest/gtest.h>

namespace transom::test {

/// Runs the steps, and counts their allocations. It leaves out a step that lasted so long that a
/// wait in it may have checked for a deadlock, which allocates. The test fails if that leaves none.
template <class Step>
[[nodiscard]] std::size_t allocations_in(int steps, Step step) {
  using detail::DeadlockDetector;
  std::size_t total = 0;
  int counted = 0;
  for (int i = 0; i < steps; ++i) {
    const std::size_t before = heap_count();
    const auto start = DeadlockDetector::Clock::now();
    step();
    if (DeadlockDetector::Clock::now() - start >= DeadlockDetector::grace) continue;
    total += heap_count() - before;
    ++counted;
  }
  EXPECT_GT(counted, 0) << "every step was too slow for its allocations to be counted";
  return total;
}

}  // namespace transom::test
