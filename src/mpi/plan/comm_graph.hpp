/// \file
/// Which cells go to which rank. A graph knows nothing of fields, or of how cells travel.
#pragma once

#include <transom/dma/detail/grid_descriptor.hpp>
#include <transom/export.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail::plan {

/// One value for each axis, the fastest last. Axes that a grid lacks come first, with one cell.
template <class T>
using InMemoryOrder = std::array<T, max_grid_axes>;
using Cell = InMemoryOrder<std::size_t>;

/// As in a star forest, a root is an owned cell, and its leaves are the cells that mirror it. A
/// forward run copies roots to leaves, and a reverse run combines leaves into roots.
enum Role : std::uint8_t { root, leaf };

[[nodiscard]] constexpr Role counterpart(Role role) noexcept { return role == root ? leaf : root; }

/// A cell of a mesh, by its place in a field.
using Place = std::uint32_t;

/// A neighbour. Two ranks are each other's peers even if cells flow only one way.
struct Peer {
  int rank;
  std::array<std::size_t, 2> cells{};  ///< By Role.
  std::array<std::size_t, 2> first{};  ///< The number of cells of all earlier peers.
};

/// Cells that are shared with one rank: a box, or a stretch of the graph's list of places.
struct CellSet {
  [[nodiscard]] std::size_t size() const noexcept {
    return extent[0] * extent[1] * extent[2] * extent[3];
  }

  int rank;
  Cell start;  ///< If it is listed, the last value is a position in the list.
  Cell extent;
  bool is_listed = false;
  std::size_t peer = 0;   ///< Its rank's position among the peers.
  std::size_t first = 0;  ///< Its position among the cells of that peer's message.
};

/// Fills the ghosts at both ends of a periodic axis from the opposite side of this rank's own
/// block. It comes last, and also copies the ghosts that are filled by then.
struct Wrap {
  std::array<Cell, 2> to;
  std::array<Cell, 2> from;
  Cell extent;
};

struct TRANSOM_EXPORT CommGraph {
  /// By Role, the extents of the array that holds those cells, in the application's order of axes.
  std::array<std::vector<std::size_t>, 2> shapes;
  bool column_major = false;

  /// By Role. The roots for a rank are in the order of that rank's leaves.
  std::array<std::vector<CellSet>, 2> sets;
  std::array<std::vector<Place>, 2> lists;

  std::vector<Peer> peers;                    ///< By ascending rank.
  std::vector<std::array<CellSet, 2>> local;  ///< Roots and their leaves, both of this rank.
  std::vector<Wrap> wraps;

  /// Where an axis of a shape is in memory order.
  [[nodiscard]] std::size_t position(std::size_t axis) const noexcept {
    return max_grid_axes - (column_major ? 1 + axis : shapes[root].size() - axis);
  }

  [[nodiscard]] std::span<const Place> places(Role role, const CellSet& listed) const noexcept {
    return std::span(lists[role]).subspan(listed.start.back(), listed.extent.back());
  }

  /// The flat indices of the cells of one peer after another.
  [[nodiscard]] std::vector<std::uint64_t> flat_indices(Role role) const;
};

[[nodiscard]] inline std::size_t total_cells(std::span<const Peer> peers, Role role) noexcept {
  return peers.empty() ? 0 : peers.back().first[role] + peers.back().cells[role];
}

/// Gives graphs that have only their sets the same peers. The sets of `local_rank`, which must come
/// in pairs of equal extents, become `local`; otherwise a rank can be its own peer.
void assign_peers(std::span<CommGraph> graphs, std::optional<int> local_rank);

/// The peers of such graphs, each with the most cells that any graph has for it.
[[nodiscard]] std::vector<Peer> merge_peers(std::span<const CommGraph> graphs);

}  // namespace transom::detail::plan
