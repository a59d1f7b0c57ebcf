#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/grid_checks.hpp"
#include "mpi/plan/grid_lines.hpp"
#include "mpi/plan/pattern.hpp"

#include <algorithm>

namespace transom::detail::plan {
namespace {

enum class Wrapping : bool { off, on };

/// An axis that wraps within the rank need send nothing: its ghosts can be copied last, along with
/// those that have arrived. That leaves fewer and larger boxes.
class GridPlanner {
 public:
  GridPlanner(const GridDescriptor& grid, int rank, std::span<const Line> lines, Wrapping wrapping)
      : grid_(grid), rank_(rank), lines_(lines), wrapping_(wrapping) {
    graph_.column_major = grid.column_major;
    for (std::size_t i = 0; i < grid.dimensions; ++i) {
      for (auto& shape : graph_.shapes) shape.push_back(grid.axes[i].extent());
      slowest_first_.push_back(grid.column_major ? grid.dimensions - 1 - i : i);
    }
  }

  CommGraph take() {
    for (const Role role : {root, leaf}) add_boxes(role, 0, unit_box, {}, 0);
    add_wraps();
    return std::move(graph_);
  }

 private:
  static constexpr CellSet unit_box{.rank = 0, .start = {}, .extent = {1, 1, 1, 1}};

  [[nodiscard]] bool wraps(std::size_t i) const {
    const GridDescriptor::Axis& axis = grid_.axes[i];
    return wrapping_ == Wrapping::on && axis.ranks == 1 && axis.periodic && axis.below > 0 &&
           axis.below == axis.above && axis.below <= axis.interior;
  }

  /// Two boxes that differ only along the fastest axis come in a row, so that packing can copy
  /// them in one pass. `crossed` counts the axes along which the box is not the interior.
  void add_boxes(Role role, std::size_t depth, CellSet box, Offset offset, int crossed) {
    if (crossed > 1 && grid_.faces_only) return;
    if (depth == grid_.dimensions) {
      box.rank = neighbour(grid_, rank_, offset).value();
      if (crossed > 0) graph_.sets[role].push_back(box);
      return;
    }
    const std::size_t i = slowest_first_[depth];
    for (const Segment& segment : lines_[i][role]) {
      if (segment.distance != 0 && wraps(i)) continue;
      offset[i] = segment.distance;
      box.start[graph_.position(i)] = segment.start;
      box.extent[graph_.position(i)] = segment.count;
      add_boxes(role, depth + 1, box, offset, crossed + (segment.distance != 0 ? 1 : 0));
    }
  }

  /// The fastest axis goes first, as its scattered cells cost most and the first wrap is smallest.
  void add_wraps() {
    CellSet filled = unit_box;
    for (std::size_t i = 0; i < grid_.dimensions; ++i) {
      filled.start[graph_.position(i)] = grid_.axes[i].below;
      filled.extent[graph_.position(i)] = grid_.axes[i].interior;
      if (!wraps(i)) add_ghosts(filled, i);
    }
    if (filled.size() == 0) return;
    for (std::size_t step = grid_.dimensions; step-- > 0;) {
      const std::size_t i = slowest_first_[step];
      if (!wraps(i)) continue;
      const std::size_t at = graph_.position(i);
      const GridDescriptor::Axis& axis = grid_.axes[i];
      Wrap wrap{{filled.start, filled.start}, {filled.start, filled.start}, filled.extent};
      wrap.extent[at] = axis.below;
      wrap.to[0][at] = 0;
      wrap.from[0][at] = axis.interior;
      wrap.to[1][at] = axis.below + axis.interior;
      wrap.from[1][at] = axis.below;
      graph_.wraps.push_back(wrap);
      add_ghosts(filled, i);
    }
  }

  /// Widens a box by the ghosts along an axis that mirror a cell.
  void add_ghosts(CellSet& box, std::size_t i) const {
    for (const Segment& segment : lines_[i][leaf]) {
      if (grid_.faces_only || segment.distance == 0) continue;
      box.extent[graph_.position(i)] += segment.count;
      if (segment.distance < 0) box.start[graph_.position(i)] -= segment.count;
    }
  }

  const GridDescriptor& grid_;
  int rank_;
  std::span<const Line> lines_;
  Wrapping wrapping_;
  std::vector<std::size_t> slowest_first_;
  CommGraph graph_;
};

}  // namespace

Pattern make_pattern(const Team& team, const std::vector<GridDescriptor>& grids,
                     MemorySpace space) {
  check_grids(team, grids);
  std::vector<std::array<Line, max_grid_axes>> lines;
  lines.reserve(grids.size());
  for (const GridDescriptor& grid : grids) lines.push_back(survey_lines(team, grid));

  const auto graphs_with = [&](Wrapping wrapping) {
    std::vector<CommGraph> graphs;
    for (std::size_t i = 0; i < grids.size(); ++i)
      graphs.push_back(GridPlanner(grids[i], team.rank(), lines[i], wrapping).take());
    assign_peers(graphs, local_rank(team, space));
    return graphs;
  };
  Pattern pattern{halo_kind, {}};
  all_or_none(team, [&] {
    pattern.graphs = graphs_with(space == MemorySpace::host ? Wrapping::on : Wrapping::off);
    const auto has_wraps = [](const CommGraph& graph) { return !graph.wraps.empty(); };
    if (std::ranges::any_of(pattern.graphs, has_wraps))
      pattern.unwrapped = graphs_with(Wrapping::off);
  });
  return pattern;
}

}  // namespace transom::detail::plan
