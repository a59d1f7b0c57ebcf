// The requests of an engine, and pushes to a mailbox, with elements paired in Fortran's order.
#include "shim.h"

#include <inttypes.h>

/// As in transom_shim.f90.
enum Call { call_put, call_get, call_accumulate, call_copy };

/// Gives `local` the axes of one entry that `far` has, if the two differ in no others. A section
/// such as u(2,:,:) then fits a box of 1 x n x m.
static void match_unit_axes(transom_view* local, const transom_view* far) {
  transom_view result = *local;
  int own = 0;
  for (int axis = 0; axis < far->dimensions; ++axis) {
    result.extents[axis] = 1;
    result.strides[axis] = local->strides[0];
    if (extent_of(far, axis) == 1) continue;
    while (own < local->dimensions && local->extents[own] == 1) ++own;
    if (own == local->dimensions || local->extents[own] != extent_of(far, axis)) return;
    result.extents[axis] = local->extents[own];
    result.strides[axis] = local->strides[own++];
  }
  result.dimensions = far->dimensions;
  *local = result;
}

/// The library pairs a flat side with a shaped one in C's order. Sides that do not fit are left
/// alone, so that its message shows the user's extents.
static void pair(transom_view* far, transom_view* local) {
  if (far->dimensions == local->dimensions || size_of(far) != size_of(local)) return;
  if (far->dimensions == 0 || local->dimensions == 0) return;
  if (far->dimensions == 1) {
    transom_f_reverse(local, local->dimensions);
  } else if (local->indices.type != 0) {
    if (local->dimensions == 1) transom_f_reverse(far, far->dimensions);
  } else if (local->dimensions == 1) {
    size_t extents[max_axes];
    for (int axis = 0; axis < far->dimensions; ++axis) extents[axis] = extent_of(far, axis);
    transom_f_unflatten(local, far->dimensions, extents);
  } else {
    match_unit_axes(local, far);
  }
}

static transom_status submit(enum Call call, transom_engine* engine, const transom_view* far,
                             const transom_view* local, transom_op op, const transom_signal* signal,
                             transom_request* request) {
  switch (call) {
    case call_put: return transom_put(engine, far, local, signal, request);
    case call_get: return transom_get(engine, local, far, request);
    case call_accumulate: return transom_accumulate(engine, far, local, op, signal, request);
    default: return transom_copy(engine, far, local, request);
  }
}

/// `local` is an array or a view. If it is a temporary, the call returns only when it is done with
/// that memory.
int transom_f_transfer(enum Call call, transom_engine* engine, const View* far,
                       const CFI_cdesc_t* local, bool is_temporary, transom_op op,
                       const transom_signal* signal, transom_request* request) {
  transom_view there;
  transom_view here;
  TRY(transom_f_open(far, &there));
  TRY(transom_f_layout_of(local, &here));
  TRY(transom_f_match_types(call == call_get ? "`to`" : "`from`", here.type,
                            call == call_get ? "`from`" : "`to`", there.type));
  if (is_temporary && local->rank == 0 && call != call_get && !transom_f_is_view(local)) {
    return (int)(call == call_put
                     ? transom_put_value(engine, &there, here.data, signal, request)
                     : transom_accumulate_value(engine, &there, here.data, op, signal, request));
  }
  pair(&there, &here);
  if (!is_temporary) return (int)submit(call, engine, &there, &here, op, signal, request);

  transom_request own;
  TRY(submit(call, engine, &there, &here, op, signal, &own));
  TRY(call == call_get ? transom_request_wait(&own) : transom_request_wait_source(&own));
  if (request != NULL) *request = own;
  return 0;
}

typedef union Integer {
  int32_t narrow;
  int64_t wide;
} Integer;

static int read_operand(const CFI_cdesc_t* given, const char* what, transom_type type,
                        Integer* operand) {
  int64_t value = 0;
  TRY(transom_f_exactly(given, what, 1, &value));
  if (type != TRANSOM_INT32) {
    operand->wide = value;
  } else if (value >= INT32_MIN && value <= INT32_MAX) {
    operand->narrow = (int32_t)value;
  } else {
    return transom_f_refuse("`%s` is %" PRId64 ", which an integer(int32) cannot hold", what,
                            value);
  }
  return 0;
}

/// A compare-and-exchange, or without `expected` a fetch-and-add.
int transom_f_atomic(transom_engine* engine, const View* target, const CFI_cdesc_t* expected,
                     const CFI_cdesc_t* value, const CFI_cdesc_t* held) {
  transom_view there;
  transom_type type = 0;
  Integer operands[2] = {{0}, {0}};
  TRY(transom_f_open(target, &there));
  TRY(transom_f_type_of(held, &type));
  TRY(transom_f_match_types("`held`", type, "`target`", there.type));
  if (held->rank != 0) return transom_f_refuse("`held` must be a scalar");
  TRY(read_operand(value, expected != NULL ? "desired" : "value", type, &operands[0]));
  if (expected == NULL) return (int)transom_fetch_add(engine, &there, operands, held->base_addr);
  TRY(read_operand(expected, "expected", type, &operands[1]));
  return (int)transom_compare_exchange(engine, &there, &operands[1], operands, held->base_addr);
}

int transom_f_all_reduce(transom_engine* engine, const CFI_cdesc_t* values, transom_op op) {
  transom_view layout;
  TRY(transom_f_layout_of(values, &layout));
  transom_f_reverse(&layout, layout.dimensions);
  return (int)transom_all_reduce(engine, &layout, op);
}

int transom_f_push(transom_mailbox* mailbox, transom_type type, int rank,
                   const CFI_cdesc_t* items) {
  transom_view layout;
  TRY(transom_f_layout_of(items, &layout));
  if (mailbox != NULL) TRY(transom_f_match_types("`items`", layout.type, "the mailbox", type));
  if (items->rank == 0 && layout.data == items->base_addr) {
    return (int)transom_mailbox_push(mailbox, rank, layout.data, 1);
  }
  transom_f_reverse(&layout, layout.dimensions);
  return (int)transom_mailbox_push_view(mailbox, rank, &layout);
}
