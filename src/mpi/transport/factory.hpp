/// \file
/// Which routes there are, and what makes each.
#pragma once

#include "mpi/transport/transport.hpp"

#include <transom/export.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace transom::detail {

/// The host routes, which have a Transport, are the first values of Route.
inline constexpr std::size_t host_route_count = 4;
inline constexpr std::size_t route_count = 5;

[[nodiscard]] constexpr bool is_host_route(Route route) noexcept {
  return static_cast<std::size_t>(route) < host_route_count;
}

/// The routes of this build, ascending.
[[nodiscard]] TRANSOM_EXPORT std::vector<Route> built_routes();

/// The route that the options ask for, or else `TRANSOM_ROUTE`; nothing for "auto". Throws
/// InvalidArgument if it was not built.
[[nodiscard]] TRANSOM_EXPORT std::optional<Route> requested_route(std::optional<Route> option);

/// These take a host route that was built.
[[nodiscard]] std::shared_ptr<Transport> make_transport(Route route,
                                                        const TransportContext& context);
[[nodiscard]] SegmentFactory segment_factory_of(Route route) noexcept;

}  // namespace transom::detail
