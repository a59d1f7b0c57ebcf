#pragma once

#include "mpi/area/area_impl.hpp"

#include <transom/area/detail/call_site.hpp>
#include <transom/layout/detail/element_type.hpp>

namespace transom::detail {

/// Collective. Makes an array of the application's a buffer. No other rank maps it, and it costs no
/// MPI window of its own. Dropping the result waits until no request can touch the array any more.
[[nodiscard]] std::shared_ptr<const Allocation> expose(const std::shared_ptr<AreaImpl>& area,
                                                       const ViewDescriptor& memory,
                                                       const ElementType& type,
                                                       std::string_view name, CallSite where);

}  // namespace transom::detail
