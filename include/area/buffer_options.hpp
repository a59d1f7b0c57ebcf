#pragma once

#include <cstddef>
#include <string_view>

namespace transom {

/// What every area's `allocate` takes.
struct BufferOptions {
  /// A power of two, up to 1 GiB. A buffer is never aligned to less than 64 bytes, or than its
  /// element type asks.
  std::size_t alignment = 64;

  /// Shown in error messages. The buffer keeps its own copy.
  std::string_view name{};
};

}  // namespace transom
