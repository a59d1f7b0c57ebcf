/// \file
/// Requests on views of distributed arrays.
#pragma once

#include "c/view.hpp"

namespace transom::detail::c {

/// Moves between `local` and a view of a distributed array: as a box where the view is one, and
/// otherwise as a list of cells.
Request submit_distributed(Engine& engine, const TransferMode& mode, const transom_view& far,
                           const ViewDescriptor& local);

/// The one element of any view, on the rank that has it. Throws InvalidArgument if it has not one.
[[nodiscard]] GlobalPtr only_element(const char* call, const transom_view& view);

}  // namespace transom::detail::c
