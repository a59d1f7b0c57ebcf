/// \file
/// Random views, and a serial model of what they mean.
#pragma once

#include "c/fixture.hpp"

#include <algorithm>
#include <random>

namespace transom::test::c {

/// The places of a view's integers in their memory, as the header defines them.
inline Sizes places_of(const Side& view) {
  std::vector<std::ptrdiff_t> offsets{view.offset};
  for (int axis = 0; axis < view.dimensions; ++axis) {
    const bool selects = view.indices.type != 0 && axis == view.selected_axis;
    const auto* const list = static_cast<const int*>(view.indices.data);
    const auto count = static_cast<int>(selects ? view.indices.count : view.extents[axis]);
    for (const std::ptrdiff_t offset : std::exchange(offsets, {})) {
      for (int i = 0; i < count; ++i) {
        offsets.push_back(offset +
                          view.strides[axis] * (selects ? list[i] - view.indices.base : i));
      }
    }
  }
  Sizes places;
  places.reserve(offsets.size());
  for (const std::ptrdiff_t offset : offsets)
    places.push_back(static_cast<std::size_t>(offset / 4));
  return places;
}

struct RandomParts {
  std::size_t below(std::size_t limit) { return random() % limit; }

  /// Steps, reversals, a dropped axis, a transpose and a selection, each by chance.
  Side random_part(Side view, Ints& list) {
    for (int axis = 0; axis < view.dimensions; ++axis) {
      const std::size_t step = below(3) == 0 ? 2 : 1;
      const std::size_t start = below(view.extents[axis]);
      const std::size_t count = 1 + below((view.extents[axis] - start + step - 1) / step);
      view = view.slice(axis, start, count, static_cast<std::ptrdiff_t>(step));
      if (below(4) == 0) view = view.slice(axis, count - 1, count, -1);
    }
    if (below(2) == 0) {
      Ints order = count_from(0, view.lengths().size());
      std::shuffle(order.begin(), order.end(), random);
      view = view.permute(order);
    }
    if (below(3) == 0) --view.dimensions;
    if (view.dimensions == 0 || below(3) != 0) return view;
    const auto axis = static_cast<int>(below(view.lengths().size()));
    const auto base = static_cast<int>(below(2));
    list = count_from(base, view.extents[axis]);
    std::shuffle(list.begin(), list.end(), random);
    list.resize(1 + below(list.size()));
    return view.select(axis, list, base);
  }

  std::mt19937 random{17};  // the same on every rank

  /// A view of `memory` that fits `other`. It has its shape or is flat, or else `other` is flat.
  Side random_match(const Side& other, Ints& memory, Ints& list) {
    Sizes shape = other.lengths();
    if (other.indices.type != 0)
      shape[static_cast<std::size_t>(other.selected_axis)] = other.indices.count;
    const std::size_t count = places_of(other).size();
    if (shape.size() == 1 && count % 2 == 0 && below(2) == 0) {
      shape = {2, count / 2};
    } else if (shape.empty() || below(2) == 0) {
      shape = {count};
    }
    memory = count_from(static_cast<int>(below(1000)), count);
    Side view = own(memory).shape(shape);
    const std::size_t axis = below(shape.size());
    if (below(3) == 0) view = view.slice(static_cast<int>(axis), shape[axis] - 1, shape[axis], -1);
    if (below(2) == 0) return view;
    list = count_from(0, shape[axis]);
    std::shuffle(list.begin(), list.end(), random);
    return view.select(static_cast<int>(axis), list);
  }
};

}  // namespace transom::test::c
