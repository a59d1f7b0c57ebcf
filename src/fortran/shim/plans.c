// Meshes, the fields of a halo, and the boxes and arrays of a redistribution.
#include "shim.h"

#include <stdlib.h>

/// As in transom_shim.f90.
enum Step { step_exchange, step_start, step_reduce, step_start_reduce };

/// Fortran's `transom_range`.
typedef struct Range {
  int64_t first;
  int64_t count;
} Range;

/// What a redistribution remembers of its boxes, in Fortran's order.
typedef struct Boxes {
  int axes;
  size_t want[TRANSOM_MAX_GRID_DIMENSIONS];
  size_t have[TRANSOM_MAX_GRID_DIMENSIONS];
} Boxes;

static int out_of_memory(void) {
  return transom_f_repeat(TRANSOM_ERROR_OUT_OF_MEMORY, "transom: there is no memory for a list");
}

/// A list of integers or a range. The caller frees `list->data`.
static int read_list(const CFI_cdesc_t* given, const char* what, transom_indices* list,
                     int64_t* first) {
  if (given == NULL) return 0;
  list->base = 1;
  if (given->type == CFI_type_struct && given->rank == 0 && given->elem_len == sizeof(Range)) {
    const Range* range = given->base_addr;
    *first = range->first;
    list->count = (size_t)range->count;
    return 0;
  }
  list->type = TRANSOM_INT64;
  list->count = transom_f_count(given);
  int64_t* values = calloc(list->count + 1, sizeof *values);
  if (values == NULL) return out_of_memory();
  list->data = values;
  return transom_f_integers(given, what, list->count, values, NULL);
}

int transom_f_halo_create_mesh(const transom_engine* engine, const CFI_cdesc_t* owned,
                               const CFI_cdesc_t* ghosts, const CFI_cdesc_t* owned_at,
                               const CFI_cdesc_t* ghosts_at, const CFI_cdesc_t* cells,
                               const transom_halo_options* options, transom_halo** halo) {
  transom_mesh mesh = {0};
  int64_t count = 0;
  if (cells != NULL) TRY(transom_f_exactly(cells, "cells", 1, &count));
  mesh.cells = (size_t)count;
  int status = read_list(owned, "owned", &mesh.owned, &mesh.first_owned);
  if (status == 0) status = read_list(ghosts, "ghosts", &mesh.ghosts, &mesh.first_ghost);
  if (status == 0) status = read_list(owned_at, "owned_at", &mesh.owned_at, &mesh.first_owned_at);
  if (status == 0) {
    status = read_list(ghosts_at, "ghosts_at", &mesh.ghosts_at, &mesh.first_ghost_at);
  }
  if (status == 0) status = (int)transom_halo_create_mesh(engine, &mesh, options, halo);
  free((void*)mesh.owned.data);
  free((void*)mesh.ghosts.data);
  free((void*)mesh.owned_at.data);
  free((void*)mesh.ghosts_at.data);
  return status;
}

/// The library takes the values of a cell along the last axis.
static void move_components_last(transom_view* field, int cell_axes) {
  if (field->dimensions < 2 || field->dimensions == cell_axes) return;
  transom_f_reverse(field, field->dimensions);
  transom_f_reverse(field, field->dimensions - 1);
}

static transom_status run_step(enum Step step, transom_halo* halo, transom_op op,
                               const transom_view* fields, size_t count) {
  switch (step) {
    case step_exchange: return transom_halo_exchange(halo, fields, count);
    case step_start: return transom_halo_start(halo, fields, count);
    case step_reduce: return transom_halo_reduce(halo, op, fields, count);
    default: return transom_halo_start_reduce(halo, op, fields, count);
  }
}

int transom_f_halo_run(enum Step step, transom_halo* halo, int cell_axes, bool components_first,
                       transom_op op, const View* views, size_t count) {
  enum { few = 16 };
  transom_view on_stack[few];
  transom_view* fields = count <= few ? on_stack : malloc(count * sizeof *fields);
  if (fields == NULL) return out_of_memory();
  int status = 0;
  for (size_t i = 0; i < count && status == 0; ++i) {
    status = transom_f_open(&views[i], &fields[i]);
    if (status == 0 && components_first) move_components_last(&fields[i], cell_axes);
  }
  if (status == 0) status = (int)run_step(step, halo, op, count > 0 ? fields : NULL, count);
  if (fields != on_stack) free(fields);
  return status;
}

/// Boxes matter only relative to each other, so they keep the numbers that the user gave.
static int read_box(const CFI_cdesc_t* start, const char* start_name, const CFI_cdesc_t* extent,
                    const char* extent_name, int axes, transom_box* box) {
  int64_t firsts[TRANSOM_MAX_GRID_DIMENSIONS] = {0};
  int64_t counts[TRANSOM_MAX_GRID_DIMENSIONS] = {0};
  TRY(transom_f_exactly(start, start_name, axes, firsts));
  TRY(transom_f_exactly(extent, extent_name, axes, counts));
  for (int axis = 0; axis < axes; ++axis) {
    box->start[axis] = (size_t)firsts[axis];
    box->extent[axis] = (size_t)counts[axis];
  }
  return 0;
}

static transom_box reversed(const transom_box* box, int axes) {
  transom_box result = {{0}, {0}};
  for (int axis = 0; axis < axes; ++axis) {
    result.start[axis] = box->start[axes - 1 - axis];
    result.extent[axis] = box->extent[axes - 1 - axis];
  }
  return result;
}

int transom_f_redistribution_create(const transom_engine* engine, const CFI_cdesc_t* want_start,
                                    const CFI_cdesc_t* want_extent, const CFI_cdesc_t* have_start,
                                    const CFI_cdesc_t* have_extent, Boxes* boxes,
                                    transom_redistribution** plan) {
  int64_t first[TRANSOM_MAX_GRID_DIMENSIONS];
  int axes = 0;
  transom_box want = {{0}, {0}};
  transom_box have = {{0}, {0}};
  TRY(transom_f_integers(want_start, "want_start", TRANSOM_MAX_GRID_DIMENSIONS, first, &axes));
  TRY(read_box(want_start, "want_start", want_extent, "want_extent", axes, &want));
  TRY(read_box(have_start, "have_start", have_extent, "have_extent", axes, &have));
  boxes->axes = axes;
  for (int axis = 0; axis < axes; ++axis) {
    boxes->want[axis] = want.extent[axis];
    boxes->have[axis] = have.extent[axis];
  }
  // Messages are packed in C's order, which would transpose each array twice.
  const transom_box c_want = reversed(&want, axes);
  const transom_box c_have = reversed(&have, axes);
  const transom_status status = transom_redistribution_create(engine, axes, &c_want, &c_have, plan);
  if (status != TRANSOM_ERROR_INVALID_ARGUMENT) return (int)status;
  // All ranks have failed. They fail again, for a message that names cells in the user's order.
  return (int)transom_redistribution_create(engine, axes, &want, &have, plan);
}

/// Gives an array the reversed axes of its box, and then the axis of a cell's values, if it has
/// one.
static int lay_out_array(const View* view, const char* name, int axes, const size_t* extents,
                         bool components_first, transom_view* array) {
  TRY(transom_f_open(view, array));
  const transom_view given = *array;
  transom_view box = {.dimensions = axes};
  if (components_first) move_components_last(array, axes);
  bool is_shaped = array->dimensions == axes || array->dimensions == axes + 1;
  for (int axis = 0; axis < axes; ++axis) {
    box.extents[axis] = extents[axis];
    if (is_shaped && array->extents[axis] != extents[axis]) is_shaped = false;
  }
  if (!is_shaped) {
    if (size_of(&box) == 0 && size_of(array) == 0) return 0;
    if (array->dimensions < 1 || array->dimensions > 2 || array->extents[0] != size_of(&box)) {
      return transom_f_refuse("`%s` has %s elements, but its box has %s cells", name,
                              transom_f_extents_text(&given).text,
                              transom_f_extents_text(&box).text);
    }
    transom_f_unflatten(array, axes, extents);
  }
  transom_f_reverse(array, axes);
  return 0;
}

int transom_f_redistribution_run(enum Step step, transom_redistribution* plan, const Boxes* boxes,
                                 bool components_first, const View* to, const View* from) {
  if (plan == NULL) return (int)transom_redistribution_finish(plan);  // for its message
  transom_view target;
  transom_view source;
  TRY(lay_out_array(to, "to", boxes->axes, boxes->want, components_first, &target));
  TRY(lay_out_array(from, "from", boxes->axes, boxes->have, components_first, &source));
  TRY(transom_f_match_types("`from`", source.type, "`to`", target.type));
  return (int)(step == step_start ? transom_redistribution_start(plan, &target, &source)
                                  : transom_redistribution_run(plan, &target, &source));
}
