#include "c/view.hpp"

#include "core/util/arithmetic.hpp"

namespace transom::detail::c {
namespace {

std::size_t axes_of(const transom_view& view) {
  return axis_count(view.dimensions, 0, TRANSOM_MAX_DIMENSIONS, "a view");
}

[[gnu::always_inline]] inline std::size_t axis_of(const transom_view& view, int axis) {
  const auto index = static_cast<std::size_t>(axis);
  if (const std::size_t axes = axes_of(view); index >= axes) [[unlikely]] {
    check_below("axis", index, axes);
  }
  return index;
}

/// Requires whole elements of an array of `count`, which `layout.ptr` belongs to.
void require_within(const char* call, const ViewDescriptor& layout, std::ptrdiff_t offset,
                    std::size_t count, const char* whose) {
  __extension__ using Wide = __int128;
  const std::ptrdiff_t size = as_given(layout.element_size);
  Wide low = offset;
  Wide high = offset;
  bool are_whole = offset % size == 0;
  for (std::size_t axis = 0; axis < layout.dimensions; ++axis) {
    const std::ptrdiff_t stride = layout.extents[axis] > 1 ? layout.strides[axis] : 0;
    (stride < 0 ? low : high) += Wide{stride} * (layout.extents[axis] - 1);
    are_whole = are_whole && (stride == size || stride % size == 0);
  }
  if (are_whole && low >= 0 && high < Wide{size} * count) return;
  throw InvalidArgument(
      concat(call, " was given a view of ", extents_text(layout), " elements from byte ", offset,
             are_whole ? ", which reaches beyond "
                       : ", whose offset or strides cut through the elements of ",
             whose == nullptr ? concat("rank ", layout.ptr.rank, "'s part") : whose, " of ", count,
             buffer_note(layout.ptr.buffer)));
}

void require_type(const char* call, const transom_view& view, const transom_buffer& buffer) {
  if (view.type == buffer.type) return;
  throw InvalidArgument(concat(call, " was given a view of ", type_of(view.type).name(),
                               " on memory of ", type_of(buffer.type).name(),
                               buffer_note(buffer.allocation.get())));
}

/// For the calls that change a view. They work on a copy, so that a failure changes nothing.
template <class Change>
transom_status change_view(transom_view* view, Change change) noexcept {
  return guarded([&] {
    transom_view changed = given(view, "a view");
    change(changed);
    *view = changed;
  });
}

[[noreturn, gnu::cold]] void throw_bad_slice(const char* call, const transom_view& view,
                                             std::size_t axis, std::size_t start, std::size_t count,
                                             std::ptrdiff_t step) {
  if (view.indices.type != 0 && std::cmp_equal(axis, view.selected_axis))
    throw InvalidArgument(
        concat(call, " cannot cut the axis of a selection. Select fewer indices"));
  if (step == 0) throw InvalidArgument("a step cannot be 0");
  throw InvalidArgument(concat(
      call, " of ", as_given(count), " from ", as_given(start),
      step != 1 ? concat(" in steps of ", step) : "", " does not fit a view whose axis ", axis,
      " has ", view.extents[axis], " elements, with a stride of ", view.strides[axis], " bytes"));
}

[[gnu::always_inline]] inline void slice(const char* call, transom_view& view, std::size_t axis,
                                         std::size_t start, std::size_t count,
                                         std::ptrdiff_t step) {
  const std::size_t extent = view.extents[axis];
  std::size_t reach = 0;
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t stride = view.strides[axis];
  const bool fits = count == 0 ? start <= extent
                               : start < extent &&
                                     !__builtin_mul_overflow(count - 1, magnitude(step), &reach) &&
                                     reach <= (step > 0 ? extent - 1 - start : start);
  if (!fits || step == 0 || (view.indices.type != 0 && std::cmp_equal(axis, view.selected_axis)) ||
      __builtin_mul_overflow(start, stride, &offset) ||
      __builtin_add_overflow(offset, view.offset, &offset) ||
      (count > 1 && __builtin_mul_overflow(stride, step, &stride))) {
    throw_bad_slice(call, view, axis, start, count, step);
  }
  view.offset = offset;
  view.extents[axis] = count;
  view.strides[axis] = stride;
}

}  // namespace

ViewDescriptor layout_of(const char* call, const transom_view& view) {
  ViewDescriptor layout;
  layout.element_size = type_of(view.type).size();
  layout.dimensions = std::max<std::size_t>(axes_of(view), 1);
  layout.extents[0] = 1;
  layout.strides[0] = as_given(layout.element_size);
  for (std::size_t axis = 0; std::cmp_less(axis, view.dimensions); ++axis) {
    layout.extents[axis] = view.extents[axis];
    layout.strides[axis] = view.strides[axis];
  }
  if (view.reserved != 0 || (view.buffer != nullptr && view.array != nullptr)) {
    throw InvalidArgument(concat(
        call, " was given a view with ",
        view.reserved != 0 ? "a reserved word that is not 0. " : "both a buffer and an array. ",
        "Zero the struct before you set its members"));
  }
  const bool is_own = view.buffer == nullptr && view.array == nullptr;
  check_strides(is_own ? address_of(view.data) : 1, layout.element_size, layout.shape(),
                std::span(layout.strides).first(layout.dimensions), 1);

  std::size_t count = 0;
  if (view.buffer != nullptr) {
    require_type(call, view, *view.buffer);
    const BufferPart part = view.buffer->part(view.rank);
    layout.ptr = copy_by_fields(part.ptr);
    count = part.count;
  } else if (view.array != nullptr) {
    require_type(call, view, view.array->blocks);
    layout.ptr.buffer = view.array->blocks.allocation.get();
    count = view.array->distribution.size();
  } else {
    layout.ptr.address = address_of(view.data);
    layout.ptr.direct = view.on_device != 0 ? &device_memory : nullptr;
  }
  if (layout.size() == 0) return layout;
  if (!is_own)
    require_within(call, layout, view.offset, count, view.array ? "a distributed array" : nullptr);
  layout.ptr.address = advance(layout.ptr.address, 1, view.offset);
  return layout;
}

ViewDescriptor operand_of(const char* call, const transom_view& view, IndexLists& lists) {
  ViewDescriptor operand = layout_of(call, view);
  if (view.array != nullptr) {
    throw InvalidArgument(concat(call, " needs one rank's memory here, but was given a view of a ",
                                 "distributed array", buffer_note(operand.ptr.buffer)));
  }
  if (view.indices.type == 0) return operand;
  const std::size_t axis = axis_of(view, view.selected_axis);
  operand.selected_axis = axis;
  operand.selected_bound = std::exchange(operand.extents[axis], view.indices.count);
  operand.indices = view.indices.base == 0
                        ? list_in_place(view.indices)
                        : lists.keep(from_zero(call, view.indices, operand.selected_bound));
  return operand;
}

TypedView field_of(const char* call, const transom_view& view) {
  const Type& type = type_of(view.type);
  if (view.indices.type != 0 || view.array != nullptr) {
    throw InvalidArgument(concat(call, " takes arrays on this rank, but was given ",
                                 view.array != nullptr ? "a distributed array" : "a selection"));
  }
  return {layout_of(call, view), &type.element, type.data_type, type.size()};
}

}  // namespace transom::detail::c

using namespace transom::detail;
using namespace transom::detail::c;

transom_status transom_view_of(const void* data, transom_type type, size_t count,
                               transom_view* view) {
  return guarded([&] {
    set_dense_layout(result(view), type, type_of(type).size(), std::span(&count, 1), false);
    view->data = data;
  });
}

transom_status transom_view_shape(transom_view* view, int dimensions, const size_t* extents) {
  return change_view(view, [&](transom_view& changed) {
    const std::span shape =
        given(extents, axis_count(dimensions, 0, TRANSOM_MAX_DIMENSIONS, "a view"), "the extents");
    if (changed.indices.type != 0)
      throw transom::InvalidArgument("a selection cannot change its shape. Select afterwards");
    const ViewDescriptor layout = layout_of("shape", changed);
    check_shape(layout, shape);
    const ViewDescriptor shaped = reshaped(layout, shape);
    std::ranges::copy(shape, changed.extents);
    std::copy_n(shaped.strides.begin(), shape.size(), changed.strides);
    changed.dimensions = dimensions;
  });
}

transom_status transom_view_slice(transom_view* view, int axis, size_t start, size_t count,
                                  ptrdiff_t step) {
  return guarded([&] {
    transom_view& whole = given(view, "a view");
    slice("slice", whole, axis_of(whole, axis), start, count, step);
  });
}

transom_status transom_view_box(transom_view* view, const size_t* start, const size_t* extent) {
  return change_view(view, [&](transom_view& changed) {
    const std::span first = given(start, axes_of(changed), "the start of a box");
    const std::span counts = given(extent, first.size(), "the extents of a box");
    for (std::size_t axis = 0; axis < first.size(); ++axis)
      slice("box", changed, axis, first[axis], counts[axis], 1);
  });
}

transom_status transom_view_permute(transom_view* view, const int* order) {
  return change_view(view, [&](transom_view& changed) {
    const std::span axes = given(order, axes_of(changed), "the order of the axes");
    std::array<std::size_t, max_dimensions> sources{};
    std::ranges::copy(axes, sources.begin());
    check_permutation(std::span(sources).first(axes.size()));
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      changed.extents[axis] = view->extents[sources[axis]];
      changed.strides[axis] = view->strides[sources[axis]];
      if (axes[axis] == view->selected_axis) changed.selected_axis = static_cast<int>(axis);
    }
  });
}

transom_status transom_view_select(transom_view* view, int axis, const void* indices,
                                   transom_type type, size_t count) {
  return change_view(view, [&](transom_view& changed) {
    if (changed.indices.type != 0)
      throw transom::InvalidArgument("a view can select along only one axis, and only once");
    changed.selected_axis = static_cast<int>(axis_of(changed, axis));
    changed.indices = {indices, count, type, 0};
    static_cast<void>(list_in_place(changed.indices));
  });
}
