// Makes buffers and distributed arrays in Fortran's order. Negative extents are left to the
// library, which refuses them on every rank.
#include "shim.h"

static int read_extents(const CFI_cdesc_t* shape, int* axes, size_t* extents) {
  int64_t given[max_axes] = {0};
  TRY(transom_f_integers(shape, "shape", max_axes, given, axes));
  for (int axis = 0; axis < *axes; ++axis) extents[axis] = (size_t)given[axis];
  return 0;
}

static transom_buffer_options buffer_options(const char* name, const int* alignment) {
  return (transom_buffer_options){
      .name = name, .alignment = alignment != NULL ? (size_t)*alignment : 0, .column_major = 1};
}

int transom_f_allocate(transom_area* area, const CFI_cdesc_t* shape, const View* mold,
                       const char* name, const int* alignment, transom_buffer** buffer) {
  int axes = 0;
  size_t extents[max_axes] = {0};
  transom_type type = 0;
  TRY(read_extents(shape, &axes, extents));
  TRY(transom_f_type_in(mold, &type));
  const transom_buffer_options options = buffer_options(name, alignment);
  return (int)transom_allocate(area, type, axes, extents, &options, buffer);
}

int transom_f_expose(transom_area* area, const View* array, const char* name,
                     transom_buffer** buffer) {
  transom_view layout;
  size_t dense = 0;
  TRY(transom_f_open(array, &layout));
  TRY(transom_type_size(layout.type, &dense));
  if (layout.buffer != NULL || layout.array != NULL || layout.on_device) {
    return transom_f_refuse("expose needs an array of your own, in host memory");
  }
  bool is_contiguous = layout.indices.type == 0;
  for (int axis = 0; axis < layout.dimensions; dense *= layout.extents[axis++]) {
    if (layout.extents[axis] != 1 && layout.strides[axis] != (ptrdiff_t)dense) {
      is_contiguous = false;
    }
  }
  if (!is_contiguous && size_of(&layout) > 0) {
    return transom_f_refuse("expose needs a contiguous array, but this section of %s has gaps",
                            transom_f_extents_text(&layout).text);
  }
  char* data = layout.offset == 0 ? (char*)layout.data : (char*)layout.data + layout.offset;
  const transom_buffer_options options = buffer_options(name, NULL);
  return (int)transom_expose(area, data, layout.type, layout.dimensions, layout.extents, &options,
                             buffer);
}

int transom_f_heap_allocate(transom_area* area, const CFI_cdesc_t* count, const View* mold,
                            const char* name, const int* alignment, transom_heap_handle* handle,
                            transom_buffer** buffer) {
  int64_t elements = 0;
  transom_type type = 0;
  TRY(transom_f_exactly(count, "count", 1, &elements));
  TRY(transom_f_type_in(mold, &type));
  const transom_buffer_options options = buffer_options(name, alignment);
  return (int)transom_heap_allocate(area, type, (size_t)elements, &options, handle, buffer);
}

int transom_f_array_create(transom_area* area, const CFI_cdesc_t* shape, const View* mold,
                           const CFI_cdesc_t* ranks, const char* name, int* axes,
                           transom_array** array) {
  size_t extents[max_axes] = {0};
  int64_t blocks[max_axes] = {0};
  transom_type type = 0;
  TRY(read_extents(shape, axes, extents));
  TRY(transom_f_type_in(mold, &type));
  if (ranks != NULL) TRY(transom_f_exactly(ranks, "ranks", *axes, blocks));
  transom_array_options options = {.name = name, .column_major = 1};
  for (int axis = 0; axis < *axes; ++axis) options.ranks[axis] = (int32_t)blocks[axis];
  return (int)transom_array_create(area, type, *axes, extents, &options, array);
}

int transom_f_array_owner(const transom_array* array, const CFI_cdesc_t* position, int* rank) {
  transom_view whole;
  int64_t given[max_axes] = {0};
  size_t place[max_axes] = {0};
  TRY(transom_array_view(array, &whole));
  TRY(transom_f_exactly(position, "position", whole.dimensions, given));
  for (int axis = 0; axis < whole.dimensions; ++axis) {
    place[axis] = (size_t)given[axis] - 1;
    if (place[axis] < whole.extents[axis]) continue;
    return transom_f_refuse("a distributed array of %s has no element (%s)",
                            transom_f_extents_text(&whole).text,
                            transom_f_join(given, whole.dimensions, ", ").text);
  }
  return (int)transom_array_owner(array, place, rank);
}
