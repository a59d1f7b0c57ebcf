#pragma once

#include <transom/layout/grid.hpp>

#include <array>
#include <cstddef>

namespace transom::detail {

inline constexpr std::size_t max_grid_axes = 4;

/// A Grid with its number of dimensions erased.
struct GridDescriptor {
  struct Axis {
    int ranks = 1;
    std::size_t interior = 1;
    std::size_t width = 0;
    bool periodic = false;
  };

  std::size_t dimensions = 0;
  std::array<Axis, max_grid_axes> axes{};
  bool column_major = false;
  bool faces_only = false;
};

template <std::size_t N>
[[nodiscard]] GridDescriptor erase(const Grid<N>& grid) noexcept {
  GridDescriptor erased{N, {}, grid.column_major, grid.faces_only};
  for (std::size_t i = 0; i < N; ++i) {
    erased.axes[i] = {grid.ranks[i], grid.interior[i], grid.width[i], grid.periodic[i]};
  }
  return erased;
}

}  // namespace transom::detail
