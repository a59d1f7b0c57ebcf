#include "mpi/plan/grid_checks.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/plan/grid_lines.hpp"

#include <transom/error.hpp>

namespace transom::detail::plan {
namespace {

void check_own(const GridDescriptor& grid, const std::string& name, int area_size) {
  std::vector<std::size_t> ranks;
  std::vector<std::size_t> extents;
  for (std::size_t i = 0; i < grid.dimensions; ++i) {
    const GridDescriptor::Axis& axis = grid.axes[i];
    if (axis.ranks < 1) {
      throw InvalidArgument(concat(name, " has ", axis.ranks, " ranks along axis ", i,
                                   ". Give 1 or more; MPI_Dims_create can choose"));
    }
    if (axis.interior > PTRDIFF_MAX / 4) {
      throw InvalidArgument(
          concat(name, " has an interior of ", as_given(axis.interior), " along axis ", i));
    }
    if (const std::size_t width = std::max(axis.below, axis.above); width > PTRDIFF_MAX / 4) {
      throw InvalidArgument(concat(name, " has a width of ", as_given(width), " along axis ", i));
    }
    ranks.push_back(static_cast<std::size_t>(axis.ranks));
    extents.push_back(axis.extent());
  }
  if (checked_product(ranks) != static_cast<std::size_t>(area_size)) {
    throw InvalidArgument(
        concat(name, " has ", extents_text(ranks), " ranks, but the area has ", area_size));
  }
  if (!checked_product(extents)) {
    throw InvalidArgument(concat("a field of ", extents_text(extents), " cells is too large"));
  }
}

void check_same_as_first(const GridDescriptor& own, const GridDescriptor& first,
                         const std::string& name) {
  const auto require = [&](const auto& given, const auto& expected, const std::string& what) {
    if (given == expected) return;
    const auto text = []<class T>(T value) {
      if constexpr (std::is_same_v<T, bool>) return std::string(value ? "true" : "false");
      return concat(value);
    };
    throw InvalidArgument(concat(name, "'s ", what, " is ", text(given), ", but rank 0's is ",
                                 text(expected), ". Only the interior may differ"));
  };
  require(own.dimensions, first.dimensions, "number of dimensions");
  require(own.column_major, first.column_major, "column_major");
  require(own.faces_only, first.faces_only, "faces_only");
  for (std::size_t i = 0; i < own.dimensions; ++i) {
    const std::string along = concat(" along axis ", i);
    require(own.axes[i].ranks, first.axes[i].ranks, "number of ranks" + along);
    require(own.axes[i].below, first.axes[i].below, "width" + along);
    require(own.axes[i].above, first.axes[i].above, "width_above" + along);
    require(own.axes[i].periodic, first.axes[i].periodic, "periodic" + along);
  }
}

/// If the faces match, then so do the edges and corners.
void check_faces(const Team& team, const GridDescriptor& grid, const std::string& name) {
  std::array<std::optional<int>, max_grid_axes> below;
  std::array<GridDescriptor, max_grid_axes> theirs;
  RequestSet requests;
  for (std::size_t across = 0; across < grid.dimensions; ++across) {
    if (grid.axes[across].below + grid.axes[across].above == 0) continue;
    Offset offset{};
    offset[across] = 1;
    const auto above = neighbour(grid, team.rank(), offset);
    offset[across] = -1;
    below[across] = neighbour(grid, team.rank(), offset);
    requests.receive(std::as_writable_bytes(std::span(&theirs[across], 1)),
                     {team.comm(), below[across].value_or(MPI_PROC_NULL), peer_tag});
    requests.send(std::as_bytes(std::span(&grid, 1)),
                  {team.comm(), above.value_or(MPI_PROC_NULL), peer_tag});
  }
  team.wait_to_the_end("the neighbours to build a halo", [&] { return requests.are_complete(); });
  all_or_none(team, [&] {
    for (std::size_t across = 0; across < grid.dimensions; ++across) {
      for (std::size_t i = 0; below[across] && i < grid.dimensions; ++i) {
        const std::size_t other = theirs[across].axes[i].interior;
        if (i == across || other == grid.axes[i].interior) continue;
        throw InvalidArgument(concat(name, "'s interior along axis ", i, " is ",
                                     grid.axes[i].interior, ", but that of rank ", *below[across],
                                     ", the neighbour across axis ", across, ", is ", other,
                                     ". Their faces must match"));
      }
    }
  });
}

}  // namespace

void check_grids(const Team& team, std::span<const GridDescriptor> grids) {
  const std::size_t count = broadcast(team, grids.size(), 0);
  all_or_none(team, [&] {
    if (grids.empty()) throw InvalidArgument("a halo needs a grid, but was given an empty list");
    if (grids.size() == count) return;
    throw InvalidArgument(
        concat("the number of a halo's grids is ", grids.size(), ", but on rank 0 it is ", count));
  });
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = count == 1 ? "the grid" : concat("grid ", i);
    const GridDescriptor first = broadcast(team, grids[i], 0);
    all_or_none(team, [&] {
      check_own(grids[i], name, team.size());
      check_same_as_first(grids[i], first, name);
    });
    check_faces(team, grids[i], name);
  }
}

}  // namespace transom::detail::plan
