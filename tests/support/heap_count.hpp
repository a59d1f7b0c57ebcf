#pragma once

#include <cstddef>

namespace transom::test {

/// How often this thread has called `operator new`.
[[nodiscard]] std::size_t heap_count() noexcept;

/// While one lives, this thread's `operator new` fails once it has served that many more calls.
struct HeapLimit {
  explicit HeapLimit(std::size_t calls) noexcept;
  HeapLimit(const HeapLimit&) = delete;
  HeapLimit& operator=(const HeapLimit&) = delete;
  ~HeapLimit();
};

}  // namespace transom::test
