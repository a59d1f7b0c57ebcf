// Each rank learns all ranks' boxes, and intersects them with its own.
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/pattern.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::plan {
namespace {

using WideBox = Box<max_grid_axes>;

WideBox intersection(const WideBox& one, const WideBox& other) noexcept {
  WideBox common;
  for (std::size_t i = 0; i < max_grid_axes; ++i) {
    const std::size_t end =
        std::min(one.start[i] + one.extent[i], other.start[i] + other.extent[i]);
    common.start[i] = std::max(one.start[i], other.start[i]);
    common.extent[i] = end - std::min(common.start[i], end);
  }
  return common;
}

class BoxPlanner {
 public:
  BoxPlanner(std::span<const BoxPair> all, int rank)
      : all_(all), rank_(rank), own_(all[static_cast<std::size_t>(rank)]) {}

  void check_own() const {
    if (own_.dimensions != all_.front().dimensions) {
      throw InvalidArgument(concat("the boxes of a redistribution have ", own_.dimensions,
                                   own_.dimensions == 1 ? " axis" : " axes", ", but rank 0's have ",
                                   all_.front().dimensions));
    }
    for (const auto& [name, box] : {std::pair("want", own_.want), std::pair("have", own_.have)}) {
      if (std::ranges::max(box.start) <= PTRDIFF_MAX && checked_product(box.extent)) continue;
      throw InvalidArgument(concat("the box `", name, "` of a redistribution, with ", text(box),
                                   ", is negative or too large"));
    }
  }

  void check_overlap() const {
    for (int other = rank_ + 1; other < std::ssize(all_); ++other) {
      const WideBox common = intersection(own_.have, of(other).have);
      if (common.size() == 0) continue;
      throw InvalidArgument(concat("the boxes that ranks ", rank_, " and ", other,
                                   " have in a redistribution overlap, in ", text(common),
                                   ". Only one rank may have a cell"));
    }
  }

  /// No two ranks may have the same cell.
  void check_cover() const {
    if (is_covered(own_.want)) return;
    throw InvalidArgument(concat("a redistribution wants ", text(own_.want),
                                 ", but no rank has the cell at ", text(first_hole())));
  }

  [[nodiscard]] CommGraph graph() const {
    CommGraph graph;
    for (const Role role : {root, leaf}) {
      const WideBox& mine = role == root ? own_.have : own_.want;
      graph.shapes[role].assign(given(mine.extent).begin(), given(mine.extent).end());
      for (int other = 0; other < std::ssize(all_); ++other) {
        WideBox common = intersection(mine, role == root ? of(other).want : of(other).have);
        for (std::size_t i = 0; i < max_grid_axes; ++i) common.start[i] -= mine.start[i];
        if (common.size() != 0) graph.sets[role].push_back({other, common.start, common.extent});
      }
    }
    return graph;
  }

 private:
  [[nodiscard]] const BoxPair& of(int rank) const { return all_[static_cast<std::size_t>(rank)]; }

  [[nodiscard]] bool is_covered(const WideBox& box) const {
    std::size_t cells = 0;
    for (const BoxPair& other : all_) cells += intersection(box, other.have).size();
    return cells == box.size();
  }

  /// Halves the wanted box until one cell is left.
  [[nodiscard]] Cell first_hole() const {
    WideBox box = own_.want;
    for (std::size_t i = 0; i < max_grid_axes; ++i) {
      while (box.extent[i] > 1) {
        const std::size_t whole = std::exchange(box.extent[i], box.extent[i] / 2);
        if (!is_covered(box)) continue;
        box.start[i] += box.extent[i];
        box.extent[i] = whole - box.extent[i];
      }
    }
    return box.start;
  }

  /// The values along the application's axes.
  [[nodiscard]] std::span<const std::size_t> given(const Cell& cell) const {
    return std::span(cell).last(own_.dimensions);
  }

  [[nodiscard]] std::string text(const Cell& cell) const {
    std::string list;
    for (const std::size_t at : given(cell)) list += concat(list.empty() ? "" : ", ", as_given(at));
    return concat("(", list, ")");
  }

  [[nodiscard]] std::string text(const WideBox& box) const {
    return concat(extents_text(given(box.extent)), " cells from ", text(box.start));
  }

  std::span<const BoxPair> all_;
  int rank_;
  const BoxPair& own_;
};

}  // namespace

Pattern make_pattern(const Team& team, const BoxPair& boxes, MemorySpace space) {
  const std::vector<BoxPair> all = gather_from_all(team, boxes);
  const BoxPlanner planner(all, team.rank());
  Pattern pattern{redistribution_kind, {}};
  all_or_none(team, [&] { planner.check_own(); });
  all_or_none(team, [&] { planner.check_overlap(); });
  all_or_none(team, [&] {
    planner.check_cover();
    pattern.graphs.push_back(planner.graph());
    assign_peers(pattern.graphs, local_rank(team, space));
  });
  return pattern;
}

}  // namespace transom::detail::plan
