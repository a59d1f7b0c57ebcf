#pragma once

#include <array>
#include <cstddef>
#include <optional>

namespace transom {

/// An array that is split into one block for each rank, as this rank sees it. All ranks give the
/// same values, except for `interior`.
template <std::size_t N>
struct Grid {
  static_assert(N >= 1 && N <= 4, "a grid has 1 to 4 dimensions");

  /// The number of blocks along each axis. As in `MPI_Cart_create`, the last axis varies fastest.
  std::array<int, N> ranks{};

  /// The number of cells that this rank owns along each axis. It may differ between ranks, as long
  /// as the faces of neighbours match, and it may be 0.
  std::array<std::size_t, N> interior{};

  /// The number of ghost layers on each side. Ghosts may reach past the neighbour's block, and
  /// round a periodic axis more than once.
  std::array<std::size_t, N> width{};

  /// Whether each axis wraps around. Ghost cells at other borders are left as they are.
  std::array<bool, N> periodic{};

  /// Whether the first axis of a flat field varies fastest, as in Fortran.
  bool column_major = false;

  /// Whether to skip edges and corners, which a star-shaped stencil does not read.
  bool faces_only = false;

  /// If given, the number of ghost layers on the upper side. `width` is then that of the lower.
  std::optional<std::array<std::size_t, N>> width_above{};

  /// The extents of a field, including its ghosts.
  [[nodiscard]] constexpr std::array<std::size_t, N> extents() const noexcept {
    std::array<std::size_t, N> padded = interior;
    const std::array<std::size_t, N> above = width_above.value_or(width);
    for (std::size_t axis = 0; axis < N; ++axis) padded[axis] += width[axis] + above[axis];
    return padded;
  }

  /// The number of cells in a field, including its ghosts.
  [[nodiscard]] constexpr std::size_t cells() const noexcept {
    std::size_t count = 1;
    for (const std::size_t extent : extents()) count *= extent;
    return count;
  }

  /// The position of the block that `rank` owns.
  [[nodiscard]] constexpr std::array<int, N> coordinates(int rank) const noexcept {
    std::array<int, N> position{};
    for (std::size_t axis = N; axis-- > 0 && ranks[axis] > 0; rank /= ranks[axis]) {
      position[axis] = rank % ranks[axis];
    }
    return position;
  }
};

}  // namespace transom
