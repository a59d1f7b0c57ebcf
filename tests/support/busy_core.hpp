#pragma once

#include "mpi/runtime/contention.hpp"

#include <chrono>

namespace transom::test {

/// While one lives, this thread believes that a busy program shares its core, so its waits sleep.
/// That holds for a dozen long waits.
class BusyCore {
 public:
  BusyCore() {
    const auto now = detail::Contention::Clock::now();
    for (int i = 0; i < 8; ++i)
      detail::Contention::of_this_thread().note_yield(now, now + std::chrono::hours(1));
  }
  BusyCore(const BusyCore&) = delete;
  BusyCore& operator=(const BusyCore&) = delete;
  ~BusyCore() { detail::Contention::of_this_thread() = {}; }
};

}  // namespace transom::test
