#pragma once

#include "mpi/team.hpp"

#include <transom/area/window_area.hpp>

namespace transom::detail {

/// Collective. The options, with the environment's settings for those that were not given. Throws
/// on every rank if they cannot be had on some rank, or name different routes.
[[nodiscard]] WindowAreaOptions agree_on_options(const Team& team, WindowAreaOptions options);

}  // namespace transom::detail
