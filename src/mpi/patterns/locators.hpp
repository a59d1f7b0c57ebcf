/// \file
/// Functions from a row-major index into a distributed array to its Distribution::Place. A division
/// would cost as much as all else that is done for an index, so the common arrays do without.
#pragma once

#include <transom/area/detail/distribution.hpp>

#include <bit>
#include <cstdint>

namespace transom::detail {

/// For one axis, whose blocks all have the same power of two as their length.
struct LocateByShift {
  Distribution::Place operator()(std::size_t cell) const noexcept {
    return {static_cast<int>(cell >> shift), cell & mask};
  }

  int shift;
  std::size_t mask;
};

/// For one axis. It multiplies by the reciprocal of a block's length, which gives the block or the
/// one before it.
class LocateByReciprocal {
 public:
  explicit LocateByReciprocal(const BlockedAxis& axis) noexcept
      : first_shorter_(axis.start(axis.longer)),
        kinds_{
            Blocks{axis.length + 1, UINT64_MAX / (axis.length + 1), 0},
            Blocks{axis.length, UINT64_MAX / std::max<std::size_t>(axis.length, 1), axis.longer}} {}

  Distribution::Place operator()(std::size_t cell) const noexcept {
    __extension__ using Wide = unsigned __int128;
    const auto& [length, reciprocal, skipped] = kinds_[cell >= first_shorter_ ? 1 : 0];
    const auto block = static_cast<std::size_t>(Wide{cell - skipped} * reciprocal >> 64U);
    const std::size_t index = cell - skipped - block * length;
    if (index >= length) [[unlikely]] {
      return {static_cast<int>(block + 1), index - length};
    }
    return {static_cast<int>(block), index};
  }

 private:
  struct Blocks {
    std::size_t length;
    std::uint64_t reciprocal;
    std::size_t skipped;  // the extra cells of the longer blocks before these
  };

  std::size_t first_shorter_;
  std::array<Blocks, 2> kinds_;
};

/// Calls `visit` with the fastest function for that array, which must not be empty.
template <class Visit>
void with_locator(const Distribution& array, Visit visit) {
  if (array.dimensions == 1) {
    const BlockedAxis& axis = array.axes[0];
    if (axis.longer != 0 || !std::has_single_bit(axis.length))
      return visit(LocateByReciprocal(axis));
    return visit(LocateByShift{std::countr_zero(axis.length), axis.length - 1});
  }
  visit([&array](std::size_t cell) {
    std::array<std::size_t, max_dimensions> position;
    for (std::size_t axis = array.dimensions; axis-- > 0; cell /= array.axes[axis].cells) {
      position[axis] = cell % array.axes[axis].cells;
    }
    return array.locate(std::span(position).first(array.dimensions));
  });
}

}  // namespace transom::detail
