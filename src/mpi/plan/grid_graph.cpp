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
  GridPlanner(const Decomposition& grid, int rank, OwnNeighbour own)
      : grid_(grid), rank_(rank), own_(own) {
    schedule_.column_major = grid.column_major;
    for (std::size_t i = 0; i < grid.dimensions; ++i) {
      schedule_.shape.push_back(grid.axes[i].interior + 2 * grid.axes[i].width);
      slowest_first_.push_back(grid.column_major ? grid.dimensions - 1 - i : i);
    }
  }

  Schedule take() {
    const std::vector<Direction> all = directions();
    for (const Direction& direction : all) add_link(direction);
    for (const Direction& direction : all) {
      Direction back{};
      std::ranges::transform(direction, back.begin(), std::negate());
      add_block(outward, direction);
      add_block(inward, back);  // in the order in which its sender goes through them
    }
    schedule_.line_up_links();
    add_wraps();
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] bool wraps(std::size_t i) const {
    const Decomposition::Axis& axis = grid_.axes[i];
    return own_ == OwnNeighbour::wrap && axis.ranks == 1 && axis.periodic && axis.width > 0;
  }

  /// Those that differ only in the side of the fastest axis are adjacent.
  [[nodiscard]] std::vector<Direction> directions() const {
    std::vector<Direction> all(1);
    for (const std::size_t i : slowest_first_) {
      if (grid_.axes[i].width == 0 || wraps(i)) continue;
      for (Direction direction : std::exchange(all, {})) {
        for (const int side : {0, -1, 1}) {
          direction[i] = side;
          all.push_back(direction);
        }
      }
    }
    std::erase_if(all, [&](const Direction& direction) {
      const auto crossed = std::ranges::count_if(direction, std::identity());
      return crossed == 0 || (crossed > 1 && grid_.faces_only);
    });
    return all;
  }

  [[nodiscard]] auto find_link(int rank) {
    return std::ranges::lower_bound(schedule_.links, rank, {}, &Link::rank);
  }

  void add_link(const Direction& direction) {
    const auto rank = neighbour(grid_, rank_, direction);
    if (!rank) return;
    const auto link = find_link(*rank);
    if (link == schedule_.links.end() || link->rank != *rank) schedule_.links.insert(link, {*rank});
  }

  /// The cells on that side: the outermost of the interior, or the ghosts.
  [[nodiscard]] Block block_at(Way way, const Direction& direction) const {
    Block block{.start = {}, .extent = {1, 1, 1, 1}, .link = 0, .first = 0};
    for (std::size_t i = 0; i < grid_.dimensions; ++i) {
      const std::size_t width = grid_.axes[i].width;
      const std::size_t interior = grid_.axes[i].interior;
      std::size_t start = width;
      if (direction[i] < 0 && way == inward) start = 0;
      if (direction[i] > 0) start = way == inward ? width + interior : interior;
      block.start[schedule_.position(i)] = start;
      block.extent[schedule_.position(i)] = direction[i] == 0 ? interior : width;
    }
    return block;
  }

  void add_block(Way way, const Direction& direction) {
    const auto rank = neighbour(grid_, rank_, direction);
    Block block = block_at(way, direction);
    const std::size_t cells =
        std::reduce(block.extent.begin(), block.extent.end(), std::size_t{1}, std::multiplies());
    if (!rank || cells == 0) return;
    const auto link = find_link(*rank);
    block.link = static_cast<std::size_t>(link - schedule_.links.begin());
    block.first = std::exchange(link->cells[way], link->cells[way] + cells);
    schedule_.blocks[way].push_back(block);
  }

  /// The fastest axis comes first, as its lone cells cost most, and the first wrap is the smallest.
  void add_wraps() {
    Block filled = block_at(outward, {});
    for (std::size_t i = 0; i < grid_.dimensions; ++i) {
      if (!wraps(i)) take_in_ghosts(filled, i);
    }
    if (std::ranges::count(filled.extent, 0U) > 0) return;
    for (std::size_t step = grid_.dimensions; step-- > 0;) {
      const std::size_t i = slowest_first_[step];
      if (!wraps(i)) continue;
      const std::size_t at = schedule_.position(i);
      const Decomposition::Axis& axis = grid_.axes[i];
      Wrap wrap{{filled.start, filled.start}, {filled.start, filled.start}, filled.extent};
      wrap.extent[at] = axis.width;
      wrap.to[0][at] = 0;
      wrap.from[0][at] = axis.interior;
      wrap.to[1][at] = axis.width + axis.interior;
      wrap.from[1][at] = axis.width;
      schedule_.wraps.push_back(wrap);
      take_in_ghosts(filled, i);
    }
  }

  /// Widens a block by the ghosts along an axis that have a neighbour.
  void take_in_ghosts(Block& block, std::size_t i) const {
    for (const int side : {-1, 1}) {
      Direction direction{};
      direction[i] = side;
      if (grid_.faces_only || !neighbour(grid_, rank_, direction)) continue;
      block.extent[schedule_.position(i)] += grid_.axes[i].width;
      if (side < 0) block.start[schedule_.position(i)] = 0;
    }
  }

  const Decomposition& grid_;
  int rank_;
  OwnNeighbour own_;
  std::vector<std::size_t> slowest_first_;
  Schedule schedule_;
};

}  // namespace

Schedule plan(const Team& team, const Decomposition& grid, OwnNeighbour own) {
  check_grid(team, grid);
  return GridPlanner(grid, team.rank(), own).take();
}

}  // namespace transom::detail::halo
