/// \file
/// One side of a copy as a set of bytes. The order of its axes and the layout of the other side do
/// not matter, so a transposed array is a single run.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/area/check/run_pattern.hpp"

#include <transom/export.hpp>

#include <cstdint>
#include <functional>

namespace transom::detail::checking {

/// Calls `visit(address, pattern)` with nested patterns that together cover that side exactly.
/// There is only one, unless the side has a list of indices, gaps along more than three axes, or
/// axes that interleave.
TRANSOM_EXPORT void for_each_pattern(
    const CopyPlan& plan, Side side,
    const std::function<void(std::uintptr_t, const RunPattern&)>& visit);

/// A hash of that side's contents.
[[nodiscard]] TRANSOM_EXPORT std::uint64_t digest_of(const CopyPlan& plan, Side side);

/// Sets all bytes of the destination to 0xff, which is a NaN in every floating-point type.
TRANSOM_EXPORT void poison_destination(const CopyPlan& plan);

}  // namespace transom::detail::checking
