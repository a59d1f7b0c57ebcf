#pragma once

#include <transom/layout/box.hpp>
#include <transom/layout/grid.hpp>

#include <array>
#include <cstddef>

namespace transom::detail {

inline constexpr std::size_t max_grid_axes = 4;

/// A Grid with its number of dimensions erased.
struct GridDescriptor {
  struct Axis {
    [[nodiscard]] std::size_t extent() const noexcept { return below + interior + above; }

    int ranks = 1;
    std::size_t interior = 1;
    std::size_t below = 0;  ///< Layers of ghosts.
    std::size_t above = 0;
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
  const std::array<std::size_t, N> above = grid.width_above.value_or(grid.width);
  for (std::size_t i = 0; i < N; ++i)
    erased.axes[i] = {grid.ranks[i], grid.interior[i], grid.width[i], above[i], grid.periodic[i]};
  return erased;
}

/// One rank's boxes in a Redistribution. The axes that they lack come first, with one cell.
struct BoxPair {
  std::size_t dimensions;
  Box<max_grid_axes> want;
  Box<max_grid_axes> have;
};

template <std::size_t N>
[[nodiscard]] BoxPair erase(const Box<N>& want, const Box<N>& have) noexcept {
  static_assert(N >= 1 && N <= max_grid_axes, "a redistribution has 1 to 4 dimensions");
  const auto widen = [](const Box<N>& box) {
    Box<max_grid_axes> wide{{}, {1, 1, 1, 1}};
    for (std::size_t i = 0; i < N; ++i) {
      wide.start[max_grid_axes - N + i] = box.start[i];
      wide.extent[max_grid_axes - N + i] = box.extent[i];
    }
    return wide;
  };
  return {N, widen(want), widen(have)};
}

}  // namespace transom::detail
