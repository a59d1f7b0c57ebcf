/// \file
/// The copies between fields and messages, as plans that need no checks.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/plan/fields.hpp"

#include <transom/export.hpp>

namespace transom::detail::plan {

/// The source or the destination of the copy of a box.
struct StridedPtr {
  std::uintptr_t address;
  Strides strides;
};

/// Cells in memory order, each `pitch` bytes after the one before.
[[nodiscard]] inline StridedPtr packed_at(std::uintptr_t address, const Cell& extent,
                                          std::size_t pitch) noexcept {
  StridedPtr packed{address, {}};
  for (std::size_t i = extent.size(); i-- > 0; pitch *= extent[i]) {
    packed.strides[i] = static_cast<std::ptrdiff_t>(pitch);
  }
  return packed;
}

/// Orders `field` and `message` by Side: the message is the destination when packing.
template <class T>
[[nodiscard]] std::array<T, 2> ends(Direction direction, const T& field,
                                    const T& message) noexcept {
  return direction == outward ? std::array{message, field} : std::array{field, message};
}

/// Its loops are in the memory order of the destination.
[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_box(const std::array<StridedPtr, 2>& boxes,
                                               const Cell& extent, std::size_t bytes) noexcept;

template <class Index>
[[nodiscard]] IndexList as_indices(const Index* list) noexcept {
  return {reinterpret_cast<const std::byte*>(list), sizeof(Index), false};
}

/// One side of a `CopyPlan::list`: the listed cells of a field whose cells are evenly spaced.
[[nodiscard]] inline CopyPlan::ListedSide listed_cells(const FieldSlice& slice, IndexList list) {
  return {{slice.address, list, slice.field.strides.back()}, bounds_of(slice.field.view)};
}

/// The other side: `count` rows of `pitch` bytes.
[[nodiscard]] inline CopyPlan::ListedSide message_rows(std::uintptr_t first, std::size_t count,
                                                       std::size_t pitch) noexcept {
  return {{first, {}, static_cast<std::ptrdiff_t>(pitch)}, {first, first + count * pitch}};
}

/// The copy of all levels of one set of cells to another of the same extents.
[[nodiscard]] CopyPlan plan_local(const std::array<const Field*, 2>& fields,
                                  const std::array<CellSet, 2>& by_role, Role written);

}  // namespace transom::detail::plan
