/// \file
/// Functions from a row-major index into a distributed array to its Distribution::Place.
#pragma once

#include <transom/area/detail/distribution.hpp>

#include <bit>

namespace transom::detail {

/// For one axis, whose blocks all have the same power of two as their length.
struct LocateByShift {
  Distribution::Place operator()(std::size_t cell) const noexcept {
    return {static_cast<int>(cell >> shift), cell & mask};
  }

  int shift;
  std::size_t mask;
};

/// Calls `visit` with the fastest function for that array, which must not be empty.
template <class Visit>
void with_locator(const Distribution& array, Visit visit) {
  if (array.dimensions == 1) {
    const BlockedAxis& axis = array.axes[0];
    const std::size_t length = axis.extent(0);
    if (length * axis.blocks() == axis.cells() && std::has_single_bit(length))
      return visit(LocateByShift{std::countr_zero(length), length - 1});
    return visit([axis](std::size_t cell) {
      const auto [block, index] = axis.locate(cell);
      return Distribution::Place{static_cast<int>(block), index};
    });
  }
  visit([&array](std::size_t cell) {
    std::array<std::size_t, max_dimensions> position;
    for (std::size_t axis = array.dimensions; axis-- > 0; cell /= array.axes[axis].cells()) {
      position[axis] = cell % array.axes[axis].cells();
    }
    return array.locate(std::span(position).first(array.dimensions));
  });
}

}  // namespace transom::detail
