#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace transom::detail {

/// Decides when a mailbox frees a buffer. A new one costs page faults, so it keeps one until that
/// has been unused, or four times too large, for 16 exchanges in a row.
class BufferUse {
 public:
  void add(std::size_t bytes) noexcept { used_ += bytes; }

  /// Returns whether to free it.
  [[nodiscard]] bool end_exchange(std::size_t capacity) noexcept {
    constexpr std::size_t always_fits = 65536;
    const std::size_t used = std::exchange(used_, 0);
    oversized_for_ =
        used != 0 && capacity <= std::max(4 * used, always_fits) ? 0 : oversized_for_ + 1;
    return oversized_for_ >= 16;
  }

 private:
  std::size_t used_ = 0;  // in this exchange
  std::size_t oversized_for_ = 0;
};

}  // namespace transom::detail
