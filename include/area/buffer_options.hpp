#pragma once

#include <cstddef>
#include <string_view>

namespace transom {

/// The options of every area's `allocate`.
struct BufferOptions {
  /// A power of two, up to 1 GiB. A buffer is always aligned to at least 64 bytes, and to what its
  /// element type requires.
  std::size_t alignment = 64;

  /// A name for error messages. The buffer keeps its own copy.
  std::string_view name{};
};

}  // namespace transom
