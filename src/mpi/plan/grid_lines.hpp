/// \file
/// A grid's blocks along one axis at a time. Every box of a halo is a product of such segments.
#pragma once

#include "mpi/comm/team.hpp"

#include <transom/dma/detail/grid_descriptor.hpp>
#include <transom/export.hpp>

#include <array>
#include <optional>
#include <vector>

namespace transom::detail::plan {

/// A distance in blocks along each of the application's axes.
using Offset = std::array<std::ptrdiff_t, max_grid_axes>;

/// The rank at that distance from `rank`, or nothing beyond a border that is not periodic.
[[nodiscard]] TRANSOM_EXPORT std::optional<int> neighbour(const GridDescriptor& grid, int rank,
                                                          const Offset& offset) noexcept;

/// Cells along an axis that this rank shares with one block, or its interior if that is its own.
struct Segment {
  std::ptrdiff_t distance;  ///< From this rank's block to the other.
  std::size_t start;
  std::size_t count;
};

/// By Role, the segments that are not empty. The roots for a block are in the order of that
/// block's leaves, and opposite sides are adjacent.
using Line = std::array<std::vector<Segment>, 2>;

/// The most boxes that a rank's roots or leaves may have.
inline constexpr std::size_t most_boxes = std::size_t{1} << 20U;

/// Collective, for grids that fit together. A rank hears only from the blocks within its reach.
[[nodiscard]] std::array<Line, max_grid_axes> survey_lines(const Team& team,
                                                           const GridDescriptor& grid);

}  // namespace transom::detail::plan
