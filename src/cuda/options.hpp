#pragma once

#include "mpi/team.hpp"

#include <transom/area/device_window_area.hpp>

#include <functional>
#include <string>

namespace transom::detail::gpu {

/// Collective. The options, with the ordering filled in. Throws InvalidArgument on every rank if
/// they differ by rank, or cannot be had with this MPI and each rank's `device`.
[[nodiscard]] DeviceWindowAreaOptions agree_on_options(const Team& team, int device,
                                                       DeviceWindowAreaOptions options);

/// Collective. If two ranks are on one GPU, `refuse` must throw, and every rank then does.
void require_own_gpus(const Team& team, int device,
                      const std::function<void(const std::string& why)>& refuse);

}  // namespace transom::detail::gpu
