#pragma once

#include <cstddef>

namespace transom::test {

/// How often this thread has called `operator new`.
[[nodiscard]] std::size_t heap_count() noexcept;

}  // namespace transom::test
