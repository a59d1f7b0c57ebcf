#pragma once

#include "mpi/comm/team.hpp"

#include <transom/area/window_area.hpp>
#include <transom/export.hpp>

namespace transom::detail {

/// The timeout of the options or the environment. A bad value gives none; `agree_on_options`
/// reports it.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::chrono::nanoseconds> timeout_in(
    const WindowAreaOptions& options);

/// Collective. The options, with the environment's settings for those that were not given. Throws
/// on every rank if some rank cannot honour them, or if they differ where they must not.
[[nodiscard]] WindowAreaOptions agree_on_options(const Team& team, WindowAreaOptions options);

}  // namespace transom::detail
