#pragma once

#include <array>
#include <cstddef>

namespace transom {

/// An array that is split into one block for each rank, as this rank sees it. All ranks give the
/// same values, except for `interior`.
template <std::size_t N>
struct Grid {
  static_assert(N >= 1 && N <= 4, "a grid has 1 to 4 dimensions");

  /// Blocks along each axis. They are numbered as `MPI_Cart_create` does: the last axis fastest.
  std::array<int, N> ranks{};

  /// This rank's own cells. Blocks may differ, as long as the faces of neighbours match.
  std::array<std::size_t, N> interior{};

  /// Layers of ghosts on either side: at most `interior`, and perhaps none.
  std::array<std::size_t, N> width{};

  /// Whether an axis wraps around. Ghosts at other borders are left alone.
  std::array<bool, N> periodic{};

  /// Whether the first axis of a flat field is the fastest, as in Fortran.
  bool column_major = false;

  /// Whether to leave edges and corners alone, which a star-shaped stencil does not read.
  bool faces_only = false;

  /// Of a field, with its ghosts.
  [[nodiscard]] constexpr std::array<std::size_t, N> extents() const noexcept {
    std::array<std::size_t, N> padded = interior;
    for (std::size_t axis = 0; axis < N; ++axis) padded[axis] += 2 * width[axis];
    return padded;
  }

  /// How many cells that is.
  [[nodiscard]] constexpr std::size_t cells() const noexcept {
    std::size_t count = 1;
    for (const std::size_t extent : extents()) count *= extent;
    return count;
  }

  /// Which block a rank has.
  [[nodiscard]] constexpr std::array<int, N> coordinates(int rank) const noexcept {
    std::array<int, N> place{};
    for (std::size_t axis = N; axis-- > 0 && ranks[axis] > 0; rank /= ranks[axis]) {
      place[axis] = rank % ranks[axis];
    }
    return place;
  }
};

}  // namespace transom
