// What a descriptor says: the type of its elements, their layout, and the integers in it.
#include "shim.h"

#include <stdio.h>
#include <string.h>

static const uint64_t view_mark = 0x9d3f7a6e5c41b207;

/// A type that the library has no constant for. Fortran tells only the size of a derived type, and
/// gfortran does not tell `real(10)` from `real(16)`.
typedef struct OtherType {
  const char* family;
  size_t size;
  transom_type type;
} OtherType;

enum { cached_types = 16 };
static _Thread_local OtherType other_types[cached_types];
static _Thread_local unsigned next_other_type;

/// Several of the codes are equal, and which ones depends on the compiler.
static bool is_integer(CFI_type_t code) {
  const CFI_type_t codes[] = {CFI_type_int32_t, CFI_type_int64_t,   CFI_type_int16_t,
                              CFI_type_int8_t,  CFI_type_int,       CFI_type_long,
                              CFI_type_short,   CFI_type_long_long, CFI_type_signed_char};
  for (size_t i = 0; i < sizeof codes / sizeof *codes; ++i) {
    if (code == codes[i]) return true;
  }
  return false;
}

static transom_type builtin_type(CFI_type_t code, size_t size) {
  if (code == CFI_type_double) return TRANSOM_DOUBLE;
  if (code == CFI_type_float) return TRANSOM_FLOAT;
  if (code == CFI_type_double_Complex) return TRANSOM_DOUBLE_COMPLEX;
  if (code == CFI_type_float_Complex) return TRANSOM_FLOAT_COMPLEX;
  if (code == CFI_type_Bool) return TRANSOM_BOOL;
  if (!is_integer(code)) return 0;
  return size == 8   ? TRANSOM_INT64
         : size == 4 ? TRANSOM_INT32
         : size == 2 ? TRANSOM_INT16
                     : TRANSOM_INT8;
}

static const char* family_of(CFI_type_t code) {
  if (code == CFI_type_char) return "character";
  if (code == CFI_type_struct || code == CFI_type_cptr) return "derived type";
#ifdef CFI_type_mask
  switch (code & CFI_type_mask) {
    case CFI_type_Integer: return "integer";
    case CFI_type_Logical: return "logical";
    case CFI_type_Real: return "real";
    case CFI_type_Complex: return "complex";
    case CFI_type_Character: return "character";
    default: break;
  }
#endif
  return "element";
}

static Text name_of_other(const OtherType* other) {
  Text name;
  snprintf(name.text, sizeof name.text, "%s of %zu bytes", other->family, other->size);
  return name;
}

int transom_f_type_of(const CFI_cdesc_t* variable, transom_type* type) {
  *type = builtin_type(variable->type, variable->elem_len);
  if (*type != 0) return 0;
  OtherType other = {family_of(variable->type), variable->elem_len, 0};
  for (int i = 0; i < cached_types; ++i) {
    *type = other_types[i].type;
    if (other_types[i].family == other.family && other_types[i].size == other.size) return 0;
  }
  const size_t bits = other.size | 16;  // no type needs more than divides its size
  TRY(transom_type_create(name_of_other(&other).text, other.size, bits & (0 - bits), type));
  other.type = *type;
  other_types[next_other_type++ % cached_types] = other;
  return 0;
}

static Text name_of_type(transom_type type) {
  static const Text names[] = {
      [TRANSOM_BOOL] = {"logical(c_bool)"},          [TRANSOM_INT8] = {"integer(int8)"},
      [TRANSOM_INT16] = {"integer(int16)"},          [TRANSOM_INT32] = {"integer(int32)"},
      [TRANSOM_INT64] = {"integer(int64)"},          [TRANSOM_FLOAT] = {"real(real32)"},
      [TRANSOM_DOUBLE] = {"real(real64)"},           [TRANSOM_FLOAT_COMPLEX] = {"complex(real32)"},
      [TRANSOM_DOUBLE_COMPLEX] = {"complex(real64)"}};
  if (type > 0 && type <= TRANSOM_DOUBLE_COMPLEX && names[type].text[0] != 0) return names[type];
  for (int i = 0; i < cached_types; ++i) {
    if (type != 0 && other_types[i].type == type) return name_of_other(&other_types[i]);
  }
  return (Text){"another type"};
}

int transom_f_match_types(const char* what, transom_type given, const char* holder,
                          transom_type wanted) {
  if (given == wanted) return 0;
  return transom_f_refuse("%s is %s, but %s holds %s", what, name_of_type(given).text, holder,
                          name_of_type(wanted).text);
}

static bool is_assumed_size(const CFI_cdesc_t* variable) {
  return variable->rank > 0 && variable->dim[variable->rank - 1].extent == -1;
}

/// gfortran gives some empty arrays a negative extent.
static size_t extent_along(const CFI_cdesc_t* variable, int axis) {
  return variable->dim[axis].extent < 0 ? 0 : (size_t)variable->dim[axis].extent;
}

size_t transom_f_count(const CFI_cdesc_t* variable) {
  size_t count = 1;
  for (int axis = 0; axis < variable->rank; ++axis) count *= extent_along(variable, axis);
  return count;
}

static int64_t integer_at(const char* address, size_t size) {
  switch (size) {
    case 8: return *(const int64_t*)address;
    case 4: return *(const int32_t*)address;
    case 2: return *(const int16_t*)address;
    default: return *(const int8_t*)address;
  }
}

int transom_f_integers(const CFI_cdesc_t* list, const char* what, size_t room, int64_t* values,
                       int* count) {
  if (!is_integer(list->type) || list->rank > 1 || is_assumed_size(list)) {
    return transom_f_refuse("`%s` must be an integer, or a list of them of known size", what);
  }
  const size_t given = transom_f_count(list);
  if (given > room) {
    return transom_f_refuse("`%s` has %zu entries, but may have at most %zu", what, given, room);
  }
  const ptrdiff_t stride = list->rank == 0 ? 0 : list->dim[0].sm;
  for (size_t i = 0; i < given; ++i) {
    values[i] = integer_at((const char*)list->base_addr + (ptrdiff_t)i * stride, list->elem_len);
  }
  if (count != NULL) *count = (int)given;
  return 0;
}

int transom_f_exactly(const CFI_cdesc_t* list, const char* what, int count, int64_t* values) {
  if (transom_f_count(list) != (size_t)count) {
    return transom_f_refuse("`%s` has %zu entries, but needs %d", what, transom_f_count(list),
                            count);
  }
  return transom_f_integers(list, what, (size_t)count, values, NULL);
}

void transom_f_seal(View* view, int status) {
  view->mark = view_mark;
  view->status = status;
  if (status == 0) return;
  snprintf(view->problem, sizeof view->problem, "%.*s", (int)sizeof view->problem - 1,
           transom_f_message(status));
}

int transom_f_open(const View* view, transom_view* layout) {
  if (view->mark != view_mark) return transom_f_refuse("this view was never assigned");
  if (view->status != 0) return transom_f_repeat((int)view->status, view->problem);
  *layout = view->layout;
  return 0;
}

int transom_f_type_in(const View* mold, transom_type* type) {
  transom_view layout = {0};
  TRY(transom_f_open(mold, &layout));
  *type = layout.type;
  return 0;
}

bool transom_f_is_view(const CFI_cdesc_t* variable) {
  return variable->elem_len == sizeof(View) && variable->type == CFI_type_struct &&
         variable->base_addr != NULL && transom_f_count(variable) > 0 &&
         memcmp(variable->base_addr, &view_mark, sizeof view_mark) == 0;
}

int transom_f_layout_of(const CFI_cdesc_t* variable, transom_view* layout) {
  if (transom_f_is_view(variable)) {
    if (variable->rank == 0) return transom_f_open(variable->base_addr, layout);
    return transom_f_refuse("a list of views goes to a call whose name ends in `_views`");
  }
  if (is_assumed_size(variable)) {
    return transom_f_refuse(
        "the length of an assumed-size array is not known. Give a section, such as a(1:n)");
  }
  if (variable->rank > max_axes) {
    return transom_f_refuse("an array may have %d axes, but this one has %d", max_axes,
                            variable->rank);
  }
  *layout = (transom_view){.data = variable->base_addr, .dimensions = variable->rank};
  for (int axis = 0; axis < variable->rank; ++axis) {
    layout->extents[axis] = extent_along(variable, axis);
    layout->strides[axis] = variable->dim[axis].sm;
  }
  return transom_f_type_of(variable, &layout->type);
}
