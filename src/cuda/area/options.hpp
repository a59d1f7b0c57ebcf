#pragma once

#include "mpi/comm/team.hpp"

#include <transom/area/device_window_area.hpp>

namespace transom::detail::gpu {

/// Throws InvalidArgument for a value that is not one of the enumeration's.
void check_signalling(Signalling signalling);

/// Collective. Returns the options with their defaults filled in. Throws InvalidArgument on every
/// rank if they differ between ranks, or if this MPI or a rank's `device` cannot support them.
[[nodiscard]] DeviceWindowAreaOptions agree_on_options(const Team& team, int device,
                                                       DeviceWindowAreaOptions options);

}  // namespace transom::detail::gpu
