#include "c/direction.hpp"

#include "core/copy/copy_plan.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/layout/detail/checks.hpp>

#include <bitset>

namespace transom::detail::c {
namespace {

using Axes = std::bitset<max_dimensions>;

bool selects(const ViewDescriptor& view, std::size_t axis) {
  return view.indices && axis == view.selected_axis;
}

bool has_sound_indices(const ViewDescriptor& view) {
  return !view.indices ||
         (checked_product(view.shape(), view.element_size) &&
          !find_index_beyond(view.indices, view.extents[view.selected_axis], view.selected_bound));
}

bool fit(const ViewDescriptor& far, const ViewDescriptor& near) {
  return far.size() != 0 && shapes_match(far, near) && has_sound_indices(far) &&
         has_sound_indices(near);
}

/// Replaces the indices of a view by `index(0)`, `index(1)` and so on.
template <class Index>
void relist(ViewDescriptor& view, IndexLists& lists, Index index) {
  std::vector<std::int64_t> list(view.extents[view.selected_axis]);
  for (std::size_t i = 0; i < list.size(); ++i) list[i] = index(i);
  view.indices = lists.keep(std::move(list));
}

void turn(ViewDescriptor& view, std::size_t axis, std::size_t extent) {
  view.ptr.address = advance(view.ptr.address, extent - 1, view.strides[axis]);
  view.strides[axis] = extent > 1 ? -view.strides[axis] : as_given(view.element_size);
}

void reverse(ViewDescriptor& view, std::size_t axis, IndexLists& lists) {
  const std::size_t extent = view.extents[axis];
  if (!selects(view, axis)) return turn(view, axis, extent);
  relist(view, lists, [&](std::size_t i) { return index_at(view.indices, extent - 1 - i); });
}

/// The row-major position in `shape` that `position` has once `reversed` are.
std::size_t mirrored(std::size_t position, std::span<const std::size_t> shape, Axes reversed) {
  std::size_t image = 0;
  std::size_t inner = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; inner *= shape[axis]) {
    const std::size_t entry = position / inner % shape[axis];
    image += inner * (reversed[axis] ? shape[axis] - 1 - entry : entry);
  }
  return image;
}

}  // namespace

void run_forwards(ViewDescriptor& far, ViewDescriptor& near, IndexLists& lists) {
  Axes reversed;
  for (std::size_t axis = 0; axis < far.dimensions; ++axis) reversed[axis] = far.strides[axis] < 0;
  if (reversed.none() || !fit(far, near)) return;

  if (far.indices && reversed[far.selected_axis]) {
    const std::ptrdiff_t last = as_given(far.selected_bound - 1);
    relist(far, lists, [&](std::size_t i) { return last - index_at(far.indices, i); });
    turn(far, far.selected_axis, far.selected_bound);
    if (reversed.reset(far.selected_axis).none()) return;
  }
  for (std::size_t axis = 0; axis < far.dimensions; ++axis) {
    if (reversed[axis]) turn(far, axis, far.extents[axis]);
  }

  if (near.dimensions < far.dimensions && near.indices) {
    return relist(near, lists, [&](std::size_t i) {
      return index_at(near.indices, mirrored(i, far.shape(), reversed));
    });
  }
  if (near.dimensions < far.dimensions) near = reshaped(near, far.shape());
  for (std::size_t axis = 0; axis < near.dimensions; ++axis) {
    if (far.dimensions == 1 || reversed[axis]) reverse(near, axis, lists);
  }
}

}  // namespace transom::detail::c
