#pragma once

#include "mpi/comm/team.hpp"

#include <transom/dma/detail/grid_descriptor.hpp>
#include <transom/export.hpp>

#include <array>
#include <optional>

namespace transom::detail::halo {

/// -1, 0 or 1 for each of the application's axes.
using Offset = std::array<int, max_grid_axes>;

/// The neighbour of `rank` in that direction, or nothing at a border that is not periodic.
[[nodiscard]] TRANSOM_EXPORT std::optional<int> neighbour(const GridDescriptor& grid, int rank,
                                                          const Offset& offset) noexcept;

/// Collective. Throws InvalidArgument on every rank unless all ranks' grids fit together.
void check_grid(const Team& team, const GridDescriptor& grid);

}  // namespace transom::detail::halo
