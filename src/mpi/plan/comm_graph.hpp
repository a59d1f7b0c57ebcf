/// \file
/// Which cells go to which rank. A schedule knows nothing of fields, or of how cells travel.
#pragma once

#include "mpi/comm/team.hpp"

#include <transom/dma/detail/grid_descriptor.hpp>
#include <transom/export.hpp>
#include <transom/layout/mesh.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace transom::detail::halo {

/// One value for each axis, the fastest last. Axes that a grid lacks come first, with one cell.
template <class T>
using InMemoryOrder = std::array<T, most_grid_axes>;
using Cell = InMemoryOrder<std::size_t>;

enum Direction : std::uint8_t { outward, inward };

/// A neighbour. Both ranks have the link, even if cells flow only one way.
struct Peer {
  int rank;
  std::array<std::size_t, 2> cells{};  ///< By Direction.
  std::array<std::size_t, 2> first{};  ///< The cells of all earlier links.
};

/// A box of a grid's cells, and its place in the message of a link.
struct CellBox {
  Cell start;
  Cell extent;
  std::size_t peer;
  std::size_t first;
};

/// Ghosts that come from the other side of this rank's own block. Later wraps read earlier ones.
struct SelfCopy {
  std::array<Cell, 2> to;
  std::array<Cell, 2> from;
  Cell extent;
};

struct TRANSOM_EXPORT CommGraph {
  /// Of a field, in the order of the application's axes.
  std::vector<std::size_t> shape;
  bool column_major = false;

  std::vector<Peer> peers;  ///< By ascending rank.

  // A grid has blocks and wraps, and a mesh has lists: the cells of all links, one after the other.
  std::array<std::vector<CellBox>, 2> blocks;
  std::vector<SelfCopy> wraps;
  std::array<std::vector<std::uint64_t>, 2> lists;

  /// Where an axis of `shape` is in memory order.
  [[nodiscard]] std::size_t position(std::size_t axis) const noexcept {
    return most_grid_axes - (column_major ? 1 + axis : shape.size() - axis);
  }

  [[nodiscard]] std::size_t cells(Direction direction) const noexcept {
    return peers.empty() ? 0 : peers.back().first[direction] + peers.back().cells[direction];
  }

  /// The cells of all links, as a mesh lists them.
  [[nodiscard]] std::vector<std::uint64_t> list(Direction direction) const;

  /// Sets the `first` of each link.
  void line_up_peers() noexcept;
};

/// What becomes of a periodic axis with one rank.
enum class SelfPeerMode : bool { wrap, peer };

/// These are collective, and throw InvalidArgument on every rank if the input is wrong on any.
[[nodiscard]] TRANSOM_EXPORT CommGraph plan(const Team& team, const GridDescriptor& grid,
                                            SelfPeerMode own);
[[nodiscard]] TRANSOM_EXPORT CommGraph plan(const Team& team, const Mesh& mesh);

}  // namespace transom::detail::halo
