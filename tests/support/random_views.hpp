/// \file
/// Random three-dimensional views, with the positions of their elements worked out by plain loops.
#pragma once

#include <transom/core.hpp>

#include <array>
#include <cstddef>
#include <random>
#include <vector>

namespace transom::test {

using Random = std::mt19937;
using Triple = std::array<std::size_t, 3>;

inline std::size_t below(Random& random, std::size_t bound) { return random() % bound; }

/// Small extents, and now and then one that is empty or long.
inline Triple random_extents(Random& random, std::size_t longest) {
  Triple extents{};
  for (std::size_t& extent : extents) extent = 1 + below(random, 5);
  extents[below(random, 3)] = below(random, 40) == 0 ? 0 : 1 + below(random, longest);
  if (below(random, 3) == 0) extents[below(random, 3)] = 1 + below(random, 40);
  return extents;
}

/// A box in a row-major array, perhaps transposed, somewhere in a flat one.
class RandomBox {
 public:
  /// Has the given extents, and lies within `capacity` elements if `fits()`.
  RandomBox(Random& random, const Triple& extents, std::size_t capacity)
      : extents_(extents), transposed_(below(random, 3) == 0) {
    if (transposed_) std::swap(extents_[0], extents_[2]);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::size_t margin = below(random, 2) * below(random, 3);
      whole_[axis] = extents_[axis] + margin;
      start_[axis] = below(random, margin + 1);
    }
    fits_ = cells() <= capacity;
    offset_ = fits_ ? below(random, capacity - cells() + 1) : 0;
  }

  [[nodiscard]] bool fits() const { return fits_; }

  template <class T>
  [[nodiscard]] View<T, 3> of(View<T> flat) const {
    const auto box = flat.slice(offset_, cells()).shape(whole_).box(start_, extents_);
    return transposed_ ? box.transpose() : box;
  }

  /// Where its elements are in the flat array, in the view's row-major order.
  [[nodiscard]] std::vector<std::size_t> positions() const {
    std::vector<std::size_t> found;
    for (std::size_t a = 0; a < extents_[transposed_ ? 2 : 0]; ++a) {
      for (std::size_t j = 0; j < extents_[1]; ++j) {
        for (std::size_t c = 0; c < extents_[transposed_ ? 0 : 2]; ++c) {
          const std::size_t i = start_[0] + (transposed_ ? c : a);
          const std::size_t k = start_[2] + (transposed_ ? a : c);
          found.push_back(offset_ + (i * whole_[1] + start_[1] + j) * whole_[2] + k);
        }
      }
    }
    return found;
  }

 private:
  [[nodiscard]] std::size_t cells() const { return whole_[0] * whole_[1] * whole_[2]; }

  Triple extents_;
  Triple whole_{};
  Triple start_{};
  std::size_t offset_ = 0;
  bool transposed_;
  bool fits_ = false;
};

/// What a copy must do: read the whole source, and then write.
template <class T>
void copy_plainly(std::vector<T>& to, const std::vector<std::size_t>& to_positions,
                  const std::vector<T>& from, const std::vector<std::size_t>& from_positions) {
  std::vector<T> read;
  read.reserve(from_positions.size());
  for (const std::size_t position : from_positions) read.push_back(from.at(position));
  for (std::size_t i = 0; i < read.size(); ++i) to.at(to_positions.at(i)) = read[i];
}

}  // namespace transom::test
