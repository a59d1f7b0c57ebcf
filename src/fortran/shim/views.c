// Makes views and parts of them. Positions and axes count from 1 here, and so do the messages.
#include "shim.h"

#include <inttypes.h>
#include <stdio.h>

void transom_f_reverse(transom_view* view, int axes) {
  const transom_view given = *view;
  for (int axis = 0; axis < axes; ++axis) {
    view->extents[axis] = given.extents[axes - 1 - axis];
    view->strides[axis] = given.strides[axes - 1 - axis];
  }
  if (given.indices.type != 0 && given.selected_axis < axes) {
    view->selected_axis = axes - 1 - given.selected_axis;
  }
}

void transom_f_unflatten(transom_view* view, int axes, const size_t* extents) {
  const transom_view given = *view;
  size_t stride = (size_t)given.strides[0];
  for (int axis = 0; axis < axes; stride *= extents[axis++]) {
    view->extents[axis] = extents[axis];
    view->strides[axis] = (ptrdiff_t)stride;
  }
  for (int axis = 1; axis < given.dimensions; ++axis) {
    view->extents[axes + axis - 1] = given.extents[axis];
    view->strides[axes + axis - 1] = given.strides[axis];
  }
  view->dimensions += axes - 1;
}

/// As in "rank 3's view of 4x5".
static Text view_text(const transom_view* view) {
  const Text extents = transom_f_extents_text(view);
  Text text;
  if (view->buffer != NULL) {
    snprintf(text.text, sizeof text.text, "rank %d's view of %.64s", view->rank, extents.text);
  } else {
    snprintf(text.text, sizeof text.text, "a view of %.64s", extents.text);
  }
  return text;
}

static int open_whole(const View* view, const char* call, transom_view* layout) {
  TRY(transom_f_open(view, layout));
  if (layout->indices.type == 0) return 0;
  return transom_f_refuse("%s was given a selection. Select last", call);
}

static int check_axis(const transom_view* view, const char* call, int64_t axis) {
  if (axis >= 1 && axis <= view->dimensions) return 0;
  return transom_f_refuse("%s names axis %" PRId64 ", but %s has the axes 1 to %d", call, axis,
                          view_text(view).text, view->dimensions);
}

/// Keeps `count` entries from `first` on, if they all exist.
static bool narrow(transom_view* view, int axis, int64_t first, int64_t count, int64_t step) {
  const int64_t extent = (int64_t)view->extents[axis];
  if (count < 0 || (count > 0 && (first < 1 || first > extent))) return false;
  if (count > 1 && count - 1 > (step > 0 ? extent - first : 1 - first) / step) return false;
  if (count > 0) view->offset += (first - 1) * view->strides[axis];
  if (count > 1) view->strides[axis] *= step;
  view->extents[axis] = (size_t)count;
  return true;
}

static int cut_box(const View* view, const CFI_cdesc_t* start, const CFI_cdesc_t* extent,
                   transom_view* part) {
  TRY(open_whole(view, extent != NULL ? "box" : "at", part));
  const int axes = part->dimensions;
  int64_t firsts[max_axes] = {0};
  int64_t counts[max_axes] = {1, 1, 1, 1, 1, 1, 1, 1};
  TRY(transom_f_exactly(start, extent != NULL ? "start" : "position", axes, firsts));
  if (extent != NULL) TRY(transom_f_exactly(extent, "extent", axes, counts));
  for (int axis = 0; axis < axes; ++axis) {
    if (narrow(part, axis, firsts[axis], counts[axis], 1)) continue;
    const Text place = transom_f_join(firsts, axes, ", ");
    const Text whole = view_text(&view->layout);
    if (extent == NULL) return transom_f_refuse("%s has no element (%s)", whole.text, place.text);
    return transom_f_refuse("a box of %s from (%s) does not fit %s",
                            transom_f_join(counts, axes, "x").text, place.text, whole.text);
  }
  if (extent == NULL) part->dimensions = 0;
  return 0;
}

/// Without `extent`, it is one element.
View transom_f_box(const View* view, const CFI_cdesc_t* start, const CFI_cdesc_t* extent) {
  View part;
  transom_f_seal(&part, cut_box(view, start, extent, &part.layout));
  return part;
}

static int cut_slice(const View* view, int axis, const CFI_cdesc_t* first, const CFI_cdesc_t* last,
                     const CFI_cdesc_t* step, transom_view* part) {
  TRY(open_whole(view, "slice", part));
  TRY(check_axis(part, "slice", axis));
  int64_t triplet[3] = {0, 0, 1};
  TRY(transom_f_exactly(first, "first", 1, &triplet[0]));
  TRY(transom_f_exactly(last, "last", 1, &triplet[1]));
  if (step != NULL) TRY(transom_f_exactly(step, "step", 1, &triplet[2]));
  const int64_t from = triplet[0], to = triplet[1], by = triplet[2];
  if (by == 0) return transom_f_refuse("a slice cannot have a step of 0");
  const bool is_empty = by > 0 ? to < from : to > from;
  const bool is_countable = from >= 1 && to > INT64_MIN + from;
  const int64_t count = is_empty ? 0 : is_countable ? (to - from) / by + 1 : -1;
  if (narrow(part, axis - 1, from, count, by)) return 0;
  return transom_f_refuse("the slice %s does not fit axis %d of %s",
                          transom_f_join(triplet, step != NULL ? 3 : 2, ":").text, axis,
                          view_text(part).text);
}

View transom_f_slice(const View* view, int axis, const CFI_cdesc_t* first, const CFI_cdesc_t* last,
                     const CFI_cdesc_t* step) {
  View part;
  transom_f_seal(&part, cut_slice(view, axis, first, last, step, &part.layout));
  return part;
}

static int permute(const View* view, const CFI_cdesc_t* order, transom_view* result) {
  TRY(open_whole(view, "permute", result));
  int64_t axes[max_axes] = {0};
  bool is_taken[max_axes] = {false};
  TRY(transom_f_exactly(order, "order", result->dimensions, axes));
  for (int i = 0; i < result->dimensions; ++i) {
    TRY(check_axis(&view->layout, "permute", axes[i]));
    const int64_t axis = axes[i] - 1;
    if (is_taken[axis]) return transom_f_refuse("permute names axis %" PRId64 " twice", axes[i]);
    is_taken[axis] = true;
    result->extents[i] = view->layout.extents[axis];
    result->strides[i] = view->layout.strides[axis];
  }
  return 0;
}

View transom_f_permute(const View* view, const CFI_cdesc_t* order) {
  View result;
  transom_f_seal(&result, permute(view, order, &result.layout));
  return result;
}

/// Makes a view flat, if its elements are evenly spaced in Fortran's order.
static int flatten(transom_view* view) {
  const size_t count = size_of(view);
  ptrdiff_t stride = 0;
  ptrdiff_t below = 1;
  for (int axis = 0; axis < view->dimensions && count > 0; ++axis) {
    if (view->extents[axis] == 1) continue;
    if (below == 1) stride = view->strides[axis];
    if (view->strides[axis] != stride * below) {
      return transom_f_refuse("%s is neither flat nor contiguous, so it cannot change its shape",
                              view_text(view).text);
    }
    below *= (ptrdiff_t)view->extents[axis];
  }
  size_t element_size = 0;
  if (count <= 1) TRY(transom_type_size(view->type, &element_size));
  view->dimensions = 1;
  view->extents[0] = count;
  view->strides[0] = count <= 1 ? (ptrdiff_t)element_size : stride;
  return 0;
}

/// Reads a shape, and gives the number of its elements.
static int read_shape(const CFI_cdesc_t* shape, int* axes, size_t* extents, size_t* count) {
  int64_t given[max_axes] = {0};
  TRY(transom_f_integers(shape, "shape", max_axes, given, axes));
  *count = 1;
  for (int axis = 0; axis < *axes; ++axis) {
    extents[axis] = (size_t)given[axis];
    if (given[axis] < 0 || (given[axis] > 0 && *count > PTRDIFF_MAX / extents[axis])) {
      return transom_f_refuse("the shape %s has a negative extent, or a size that overflows",
                              transom_f_join(given, *axes, "x").text);
    }
    *count *= extents[axis];
  }
  return 0;
}

static int reshape(const View* view, const CFI_cdesc_t* shape, transom_view* result) {
  TRY(open_whole(view, "reshape", result));
  TRY(flatten(result));
  if (shape == NULL) return 0;
  int axes = 0;
  size_t extents[max_axes] = {0};
  size_t count = 0;
  TRY(read_shape(shape, &axes, extents, &count));
  const size_t held = result->extents[0];
  transom_f_unflatten(result, axes, extents);
  if (count == held) return 0;
  return transom_f_refuse("the shape %s does not fit %s", transom_f_extents_text(result).text,
                          view_text(&view->layout).text);
}

View transom_f_reshape(const View* view, const CFI_cdesc_t* shape) {
  View result;
  transom_f_seal(&result, reshape(view, shape, &result.layout));
  return result;
}

static int pick(const View* view, const CFI_cdesc_t* indices, int axis, transom_view* part) {
  TRY(open_whole(view, "select", part));
  TRY(check_axis(part, "select", axis));
  const size_t count = transom_f_count(indices);
  if (count > 1 && indices->dim[0].sm != (CFI_index_t)indices->elem_len) {
    return transom_f_refuse("select needs a contiguous list of indices. Copy the section first");
  }
  part->selected_axis = axis - 1;
  part->indices = (transom_indices){.data = indices->base_addr, .count = count, .base = 1};
  return transom_f_type_of(indices, &part->indices.type);
}

View transom_f_select(const View* view, const CFI_cdesc_t* indices, const int* axis) {
  View part;
  transom_f_seal(&part, pick(view, indices, axis != NULL ? *axis : 1, &part.layout));
  return part;
}

View transom_f_failed_view(int status) {
  View view;
  transom_f_seal(&view, status);
  return view;
}

View transom_f_view_of(const CFI_cdesc_t* array) {
  View view;
  transom_f_seal(&view, transom_f_layout_of(array, &view.layout));
  return view;
}

static int take_components(const View* view, const CFI_cdesc_t* first, transom_view* part) {
  TRY(transom_f_open(view, part));
  size_t element_size = 0;
  TRY(transom_type_size(part->type, &element_size));
  const uintptr_t place = (uintptr_t)first->base_addr - (uintptr_t)part->data;
  const bool is_inside = place < element_size && first->elem_len <= element_size - place;
  if (first->rank != 0 || (!is_inside && size_of(part) > 0)) {
    return transom_f_refuse(
        "`first` must be a scalar component of the array's first element, as in "
        "transom_view_of_components(p, p(1)%%x)");
  }
  if (is_inside) part->data = first->base_addr;
  return transom_f_type_of(first, &part->type);
}

View transom_f_components(const View* view, const CFI_cdesc_t* first) {
  View part;
  transom_f_seal(&part, take_components(view, first, &part.layout));
  return part;
}

static int lay_out_device(const void* address, const CFI_cdesc_t* shape, const View* mold,
                          transom_view* layout) {
  int axes = 0;
  size_t extents[max_axes] = {0};
  size_t count = 0;
  TRY(read_shape(shape, &axes, extents, &count));
  *layout = (transom_view){.data = address, .on_device = 1, .dimensions = 1};
  size_t element_size = 0;
  TRY(transom_f_type_in(mold, &layout->type));
  TRY(transom_type_size(layout->type, &element_size));
  layout->strides[0] = (ptrdiff_t)element_size;
  transom_f_unflatten(layout, axes, extents);
  return 0;
}

View transom_f_device_view(const void* address, const CFI_cdesc_t* shape, const View* mold) {
  View view;
  transom_f_seal(&view, lay_out_device(address, shape, mold, &view.layout));
  return view;
}

View transom_f_buffer_on(const transom_buffer* buffer, int rank) {
  View view;
  transom_f_seal(&view, (int)transom_buffer_on(buffer, rank, &view.layout));
  return view;
}

View transom_f_array_view(const transom_array* array, bool is_local) {
  View view;
  transom_f_seal(&view, (int)(is_local ? transom_array_local(array, &view.layout, NULL)
                                       : transom_array_view(array, &view.layout)));
  return view;
}

int transom_f_extents(const View* view, int* axes, int64_t* extents) {
  transom_view layout;
  TRY(transom_f_open(view, &layout));
  *axes = layout.dimensions;
  for (int axis = 0; axis < *axes; ++axis) extents[axis] = (int64_t)extent_of(&layout, axis);
  return 0;
}

int transom_f_pointer_bounds(const View* view, const CFI_cdesc_t* mold, int axes,
                             const CFI_cdesc_t* lower, int64_t* first, int64_t* last) {
  transom_view layout;
  transom_type type = 0;
  TRY(transom_f_open(view, &layout));
  TRY(transom_f_type_of(mold, &type));
  TRY(transom_f_match_types("the pointer", type, "the memory", layout.type));
  if (axes == 1) TRY(flatten(&layout));
  if (axes != layout.dimensions) {
    return transom_f_refuse("a pointer of rank %d does not fit %s", axes, view_text(&layout).text);
  }
  for (int axis = 0; axis < axes; ++axis) first[axis] = 1;
  if (lower != NULL) TRY(transom_f_exactly(lower, "lower", axes, first));
  for (int axis = 0; axis < axes; ++axis) {
    last[axis] = first[axis] + (int64_t)layout.extents[axis] - 1;
  }
  return 0;
}
