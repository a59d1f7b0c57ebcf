#pragma once

#include "mpi/comm/team.hpp"

#include <transom/dma/detail/grid_descriptor.hpp>

#include <span>

namespace transom::detail::plan {

/// Collective. Throws InvalidArgument on every rank unless all ranks' grids fit together.
void check_grids(const Team& team, std::span<const GridDescriptor> grids);

}  // namespace transom::detail::plan
