/// \file
/// The copies between a strip and a message, as plans that need no checks.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/plan/fields.hpp"

#include <transom/export.hpp>

namespace transom::detail::halo {

/// One end of the copy of a box.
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

/// By Side.
template <class T>
[[nodiscard]] std::array<T, 2> ends(Direction direction, const T& field,
                                    const T& message) noexcept {
  return direction == outward ? std::array{message, field} : std::array{field, message};
}

[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_box(const std::array<StridedPtr, 2>& boxes,
                                               const Cell& extent, std::size_t bytes) noexcept;

/// Of listed cells of an evenly spaced field, `pitch` apart in the message. The list is not read.
[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_list(Direction direction, const FieldSlice& slice,
                                                std::span<const std::uint64_t> list,
                                                std::uintptr_t message, std::size_t pitch) noexcept;

}  // namespace transom::detail::halo
