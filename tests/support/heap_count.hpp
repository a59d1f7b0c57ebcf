#pragma once

#include <chrono>
#include <cstddef>

namespace transom::test {

/// How often this thread has called `operator new`.
[[nodiscard]] std::size_t heap_count() noexcept;

/// Runs the steps, and counts their allocations. It leaves out a step that lasted so long that a
/// wait in it may have checked for a deadlock, which allocates.
template <class Step>
[[nodiscard]] std::size_t allocations_in(int steps, Step step) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds deadlock_grace(400);
  std::size_t total = 0;
  for (int i = 0; i < steps; ++i) {
    const std::size_t before = heap_count();
    const Clock::time_point start = Clock::now();
    step();
    if (Clock::now() - start < deadlock_grace) total += heap_count() - before;
  }
  return total;
}

/// While one lives, this thread's `operator new` fails once it has served that many more calls.
struct HeapLimit {
  explicit HeapLimit(std::size_t calls) noexcept;
  HeapLimit(const HeapLimit&) = delete;
  HeapLimit& operator=(const HeapLimit&) = delete;
  ~HeapLimit();
};

}  // namespace transom::test
