#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace transom::test {

/// How often this thread has called `operator new`.
[[nodiscard]] std::size_t heap_count() noexcept;

/// Runs the steps, and gives the fewest allocations that one of them made. Any one step may wait
/// for a slow rank for so long that it checks for a deadlock, which allocates.
template <class Step>
[[nodiscard]] std::size_t fewest_allocations(int steps, Step step) {
  std::size_t fewest = SIZE_MAX;
  for (int i = 0; i < steps; ++i) {
    const std::size_t before = heap_count();
    step(i);
    fewest = std::min(fewest, heap_count() - before);
  }
  return fewest;
}

/// While one lives, this thread's `operator new` fails once it has served that many more calls.
struct HeapLimit {
  explicit HeapLimit(std::size_t calls) noexcept;
  HeapLimit(const HeapLimit&) = delete;
  HeapLimit& operator=(const HeapLimit&) = delete;
  ~HeapLimit();
};

}  // namespace transom::test
