#pragma once

#include "mpi/comm/team.hpp"

#include <transom/area/device_window_area.hpp>

namespace transom::detail::gpu {

/// Collective. The options, with the ordering filled in. Throws InvalidArgument on every rank if
/// they differ by rank, or cannot be had with this MPI and each rank's `device`.
[[nodiscard]] DeviceWindowAreaOptions agree_on_options(const Team& team, int device,
                                                       DeviceWindowAreaOptions options);

}  // namespace transom::detail::gpu
