#include "mpi/plan/comm_graph.hpp"
#include "mpi/plan/grid_checks.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace transom::detail::halo {
namespace {

/// An axis that wraps within the rank sends nothing: its ghosts are copied last, along with those
/// that have arrived. That leaves fewer and larger blocks.
class GridPlanner {
 public:
  GridPlanner(const GridDescriptor& grid, int rank, SelfPeerMode own)
      : grid_(grid), rank_(rank), own_(own) {
    graph_.column_major = grid.column_major;
    for (std::size_t i = 0; i < grid.dimensions; ++i) {
      graph_.shape.push_back(grid.axes[i].interior + 2 * grid.axes[i].width);
      slowest_first_.push_back(grid.column_major ? grid.dimensions - 1 - i : i);
    }
  }

  CommGraph take() {
    const std::vector<Offset> all = offsets();
    for (const Offset& offset : all) add_peer(offset);
    for (const Offset& offset : all) {
      Offset back{};
      std::ranges::transform(offset, back.begin(), std::negate());
      add_block(outward, offset);
      add_block(inward, back);  // in the order in which its sender goes through them
    }
    graph_.set_peer_offsets();
    add_wraps();
    return std::move(graph_);
  }

 private:
  [[nodiscard]] bool wraps(std::size_t i) const {
    const GridDescriptor::Axis& axis = grid_.axes[i];
    return own_ == SelfPeerMode::wrap && axis.ranks == 1 && axis.periodic && axis.width > 0;
  }

  /// The directions of all neighbours. Two that differ only along the fastest axis are adjacent in
  /// the list, so that packing can copy their boxes in one pass.
  [[nodiscard]] std::vector<Offset> offsets() const {
    std::vector<Offset> all(1);
    for (const std::size_t i : slowest_first_) {
      if (grid_.axes[i].width == 0 || wraps(i)) continue;
      for (Offset offset : std::exchange(all, {})) {
        for (const int side : {0, -1, 1}) {
          offset[i] = side;
          all.push_back(offset);
        }
      }
    }
    std::erase_if(all, [&](const Offset& offset) {
      const auto crossed = std::ranges::count_if(offset, std::identity());
      return crossed == 0 || (crossed > 1 && grid_.faces_only);
    });
    return all;
  }

  [[nodiscard]] auto find_peer(int rank) {
    return std::ranges::lower_bound(graph_.peers, rank, {}, &Peer::rank);
  }

  void add_peer(const Offset& offset) {
    const auto rank = neighbour(grid_, rank_, offset);
    if (!rank) return;
    const auto peer = find_peer(*rank);
    if (peer == graph_.peers.end() || peer->rank != *rank) graph_.peers.insert(peer, {*rank});
  }

  /// The cells on that side: the outermost of the interior, or the ghosts.
  [[nodiscard]] CellBox block_at(Direction direction, const Offset& offset) const {
    CellBox block{.start = {}, .extent = {1, 1, 1, 1}, .peer = 0, .first = 0};
    for (std::size_t i = 0; i < grid_.dimensions; ++i) {
      const std::size_t width = grid_.axes[i].width;
      const std::size_t interior = grid_.axes[i].interior;
      std::size_t start = width;
      if (offset[i] < 0 && direction == inward) start = 0;
      if (offset[i] > 0) start = direction == inward ? width + interior : interior;
      block.start[graph_.position(i)] = start;
      block.extent[graph_.position(i)] = offset[i] == 0 ? interior : width;
    }
    return block;
  }

  void add_block(Direction direction, const Offset& offset) {
    const auto rank = neighbour(grid_, rank_, offset);
    CellBox block = block_at(direction, offset);
    const std::size_t cells =
        std::reduce(block.extent.begin(), block.extent.end(), std::size_t{1}, std::multiplies());
    if (!rank || cells == 0) return;
    const auto peer = find_peer(*rank);
    block.peer = static_cast<std::size_t>(peer - graph_.peers.begin());
    block.first = std::exchange(peer->cells[direction], peer->cells[direction] + cells);
    graph_.blocks[direction].push_back(block);
  }

  /// The fastest axis goes first, as its scattered cells cost most and the first wrap is smallest.
  void add_wraps() {
    CellBox filled = block_at(outward, {});
    for (std::size_t i = 0; i < grid_.dimensions; ++i) {
      if (!wraps(i)) add_ghosts(filled, i);
    }
    if (std::ranges::count(filled.extent, 0U) > 0) return;
    for (std::size_t step = grid_.dimensions; step-- > 0;) {
      const std::size_t i = slowest_first_[step];
      if (!wraps(i)) continue;
      const std::size_t at = graph_.position(i);
      const GridDescriptor::Axis& axis = grid_.axes[i];
      SelfCopy wrap{{filled.start, filled.start}, {filled.start, filled.start}, filled.extent};
      wrap.extent[at] = axis.width;
      wrap.to[0][at] = 0;
      wrap.from[0][at] = axis.interior;
      wrap.to[1][at] = axis.width + axis.interior;
      wrap.from[1][at] = axis.width;
      graph_.self_copies.push_back(wrap);
      add_ghosts(filled, i);
    }
  }

  /// Widens a block by the ghosts along an axis that have a neighbour.
  void add_ghosts(CellBox& block, std::size_t i) const {
    for (const int side : {-1, 1}) {
      Offset offset{};
      offset[i] = side;
      if (grid_.faces_only || !neighbour(grid_, rank_, offset)) continue;
      block.extent[graph_.position(i)] += grid_.axes[i].width;
      if (side < 0) block.start[graph_.position(i)] = 0;
    }
  }

  const GridDescriptor& grid_;
  int rank_;
  SelfPeerMode own_;
  std::vector<std::size_t> slowest_first_;
  CommGraph graph_;
};

}  // namespace

CommGraph plan(const Team& team, const GridDescriptor& grid, SelfPeerMode own) {
  check_grid(team, grid);
  return GridPlanner(grid, team.rank(), own).take();
}

}  // namespace transom::detail::halo
