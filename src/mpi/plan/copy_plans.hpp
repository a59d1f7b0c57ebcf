/// \file
/// The copies between a FieldSlice and a message, as plans that need no checks.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/plan/fields.hpp"

#include <transom/export.hpp>

namespace transom::detail::halo {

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

[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_box(const std::array<StridedPtr, 2>& boxes,
                                               const Cell& extent, std::size_t bytes) noexcept;

/// The copy of the listed cells of an evenly spaced field, which are `pitch` bytes apart in the
/// message. This does not read the list, which may be in device memory.
[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_list(Direction direction, const FieldSlice& slice,
                                                std::span<const std::uint64_t> list,
                                                std::uintptr_t message, std::size_t pitch) noexcept;

}  // namespace transom::detail::halo
