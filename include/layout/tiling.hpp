#pragma once

#include <transom/layout/detail/checks.hpp>
#include <transom/layout/view.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <type_traits>

namespace transom {

/// Divides a view into a grid of tiles, which are views too. It is a cheap value that allocates
/// nothing. Tiles are numbered in row-major order, and the last ones on each axis are cut to fit.
template <Element T, std::size_t N>
class Tiling {
 public:
  using Extents = std::array<std::size_t, N>;  ///< One number for each axis.

  /// A forward iterator over the tiles, in the order of their numbers.
  class Iterator {
   public:
    /// \cond
    using value_type = View<T, N>;
    using difference_type = std::ptrdiff_t;
    using iterator_concept = std::forward_iterator_tag;

    Iterator() = default;
    Iterator(const Tiling& tiling, std::size_t number) : tiling_(&tiling), number_(number) {}

    [[nodiscard]] View<T, N> operator*() const { return (*tiling_)[number_]; }
    Iterator& operator++() { return ++number_, *this; }
    Iterator operator++(int) { return {*tiling_, number_++}; }
    friend bool operator==(const Iterator&, const Iterator&) = default;
    /// \endcond

   private:
    const Tiling* tiling_ = nullptr;
    std::size_t number_ = 0;
  };

  /// Throws InvalidArgument unless each of a tile's extents is positive.
  Tiling(const View<T, N>& whole, const std::type_identity_t<detail::PerAxis<N>>& tile)
      : whole_(whole), tile_(tile.values) {
    for (std::size_t axis = 0; axis < N; ++axis) {
      detail::check_positive("a tile's extent", tile_[axis]);
      counts_[axis] = (whole.extents()[axis] + tile_[axis] - 1) / tile_[axis];
      size_ *= counts_[axis];
    }
  }

  /// The number of tiles.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The number of tiles along each axis.
  [[nodiscard]] Extents counts() const noexcept { return counts_; }

  /// The tile at a position, as in `at({i, j})`. Throws InvalidArgument if there is none.
  [[nodiscard]] View<T, N> at(const detail::PerAxis<N>& position) const {
    Extents start{};
    Extents extents{};
    for (std::size_t axis = 0; axis < N; ++axis) {
      detail::check_below("tile", position.values[axis], counts_[axis]);
      start[axis] = position.values[axis] * tile_[axis];
      extents[axis] = std::min(tile_[axis], whole_.extents()[axis] - start[axis]);
    }
    return whole_.box(start, extents);
  }

  /// The tile with this number. Throws InvalidArgument if there is none.
  [[nodiscard]] View<T, N> operator[](std::size_t number) const { return at(place_of(number)); }

  /// The position of the tile with this number.
  [[nodiscard]] Extents place_of(std::size_t number) const {
    detail::check_below("tile", number, size_);
    Extents position{};
    for (std::size_t axis = N; axis-- > 0; number /= counts_[axis])
      position[axis] = number % counts_[axis];
    return position;
  }

  /// Pads a tile in `room`, which is flat or contiguous host memory for one full tile. Fills what
  /// tile `number` does not cover with `padding`, and returns the rest for you to copy the tile to.
  [[nodiscard]] View<std::remove_const_t<T>, N> pad(std::size_t number,
                                                    View<std::remove_const_t<T>> room,
                                                    const T& padding = T()) const {
    const auto full = room.shape(tile_);
    const Extents covered = (*this)[number].extents();
    for (std::size_t axis = 0; axis < N; ++axis) {
      Extents start{};
      Extents extents = tile_;
      extents[axis] -= start[axis] = covered[axis];
      detail::fill(detail::Access::descriptor(full.box(start, extents)),
                   detail::address_of(&padding));
    }
    return full.box(Extents{}, covered);
  }

  /// The first tile. Iterators are valid as long as this object is.
  [[nodiscard]] Iterator begin() const { return {*this, 0}; }

  /// The iterator past the last tile.
  [[nodiscard]] Iterator end() const { return {*this, size_}; }

 private:
  View<T, N> whole_;
  Extents tile_;
  Extents counts_{};
  std::size_t size_ = 1;
};

}  // namespace transom
