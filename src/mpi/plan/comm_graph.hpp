/// \file
/// Which cells go to which rank. A graph knows nothing of fields, or of how cells travel.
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
using InMemoryOrder = std::array<T, max_grid_axes>;
using Cell = InMemoryOrder<std::size_t>;

enum Direction : std::uint8_t { outward, inward };

/// A neighbour. Two ranks are each other's peers even if cells flow only one way.
struct Peer {
  int rank;
  std::array<std::size_t, 2> cells{};  ///< By Direction.
  std::array<std::size_t, 2> first{};  ///< The number of cells of all earlier peers.
};

/// A box of a grid's cells. `peer` indexes the peers, and `first` the cells of that one's message.
struct CellBox {
  Cell start;
  Cell extent;
  std::size_t peer;
  std::size_t first;
};

/// Fills the ghosts at both ends of a periodic axis from the opposite side of this rank's own
/// block. A later copy reads the ghosts that earlier ones have filled.
struct SelfCopy {
  std::array<Cell, 2> to;
  std::array<Cell, 2> from;
  Cell extent;
};

struct TRANSOM_EXPORT CommGraph {
  /// The extents of a field, in the order of the application's axes.
  std::vector<std::size_t> shape;
  bool column_major = false;

  std::vector<Peer> peers;  ///< By ascending rank.

  // A grid has blocks and self_copies. A mesh has lists, which hold the cells of one peer after
  // another.
  std::array<std::vector<CellBox>, 2> blocks;
  std::vector<SelfCopy> self_copies;
  std::array<std::vector<std::uint64_t>, 2> lists;

  /// Where an axis of `shape` is in memory order.
  [[nodiscard]] std::size_t position(std::size_t axis) const noexcept {
    return max_grid_axes - (column_major ? 1 + axis : shape.size() - axis);
  }

  [[nodiscard]] std::size_t cells(Direction direction) const noexcept {
    return peers.empty() ? 0 : peers.back().first[direction] + peers.back().cells[direction];
  }

  /// The flat indices of all peers' cells, as a mesh lists them.
  [[nodiscard]] std::vector<std::uint64_t> list(Direction direction) const;

  /// Sets the `first` of each peer.
  void set_peer_offsets() noexcept;
};

/// Whether a periodic axis with one rank becomes a SelfCopy, or makes the rank its own Peer.
enum class SelfPeerMode : bool { wrap, peer };

/// These are collective, and throw InvalidArgument on every rank if the input is wrong on any.
[[nodiscard]] TRANSOM_EXPORT CommGraph plan(const Team& team, const GridDescriptor& grid,
                                            SelfPeerMode own);
[[nodiscard]] TRANSOM_EXPORT CommGraph plan(const Team& team, const Mesh& mesh);

}  // namespace transom::detail::halo
