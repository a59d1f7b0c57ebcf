/// \file
/// The host's copies of boxes whose cells have `bytes` each. The sides must not overlap.
#pragma once

#include "mpi/plan/copy_plans.hpp"

namespace transom::detail::plan {

/// The destination and the source of the copy of one box.
using Boxes = std::array<StridedPtr, 2>;

void copy_box(const Boxes& boxes, const Cell& extent, std::size_t bytes);

/// Two boxes of the same extents and strides. If they are the two ends of the same short rows, one
/// pass does both: the end of a row shares a cache line with the beginning of the next.
void copy_box_pair(const Boxes& one, const Boxes& other, const Cell& extent, std::size_t bytes);

}  // namespace transom::detail::plan
