#pragma once

#include <array>
#include <cstddef>

namespace transom {

/// A rectangular part of an array with `N` axes.
template <std::size_t N>
struct Box {
  std::array<std::size_t, N> start{};   ///< The position of its first cell.
  std::array<std::size_t, N> extent{};  ///< The number of its cells along each axis.

  /// The number of its cells.
  [[nodiscard]] constexpr std::size_t size() const noexcept {
    std::size_t count = 1;
    for (const std::size_t cells : extent) count *= cells;
    return count;
  }

  /// Whether both have the same start and extent.
  friend constexpr bool operator==(const Box&, const Box&) = default;
};

}  // namespace transom
