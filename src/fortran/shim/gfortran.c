// Works around two faults of gfortran by reading its own descriptor, which has had this layout
// since release 8.
//
// It passes a section of components, such as p(:)%x, as it is only to a bind(C) procedure, which a
// type-bound one cannot be. For any other it makes a copy, even if the dummy argument is a target,
// and that copy is gone when the call returns.
//
// It also gives C the strides in units of the descriptor's span. But it never sets the span of an
// allocatable array that was allocated by assigning it the result of a function such as `reshape`.
#include "shim.h"

#include <stddef.h>

#ifdef CFI_type_kind_shift  // only in gfortran's header

typedef struct GnuDescriptor {
  void* data;
  size_t offset;
  size_t element_size;
  int version;
  signed char rank;
  signed char type;
  short attribute;
  ptrdiff_t span;  ///< The bytes that a stride of 1 stands for.
  struct {
    ptrdiff_t stride, lower, upper;
  } axes[];
} GnuDescriptor;

enum { gnu_complex = 4, gnu_character = 6 };

/// Whether a `type(*)` argument is such a copy, or the value of an expression: contiguous, and with
/// bounds from 0. A variable arrives with bounds from 1, whatever its own are.
bool transom_f_may_be_copy_(const GnuDescriptor* array) {
  ptrdiff_t dense = 1;
  for (int axis = 0; axis < array->rank; ++axis) {
    if (array->axes[axis].lower != 0 || array->axes[axis].stride != dense) return false;
    dense *= array->axes[axis].upper + 1;
  }
  return array->rank > 0;
}

static bool has_several_elements(const GnuDescriptor* array) {
  bool has_several = false;
  for (int axis = 0; axis < array->rank; ++axis) {
    if (array->axes[axis].upper < array->axes[axis].lower) return false;
    if (array->axes[axis].upper > array->axes[axis].lower) has_several = true;
  }
  return has_several;
}

/// Replaces a span that cannot be true. Returns false if the span is in doubt: a leftover value
/// can give an array the very descriptor of a pointer to components.
static bool mend_span(GnuDescriptor* array) {
  if (array == NULL || array->rank == 0) return true;
  const ptrdiff_t size = (ptrdiff_t)array->element_size;
  if (array->span == size) return true;
  const int64_t beyond_any_type = INT64_C(1) << 40;  // but below the addresses of a stack
  if (array->span > size && array->span < beyond_any_type) return !has_several_elements(array);
  array->span = size;
  return true;
}

/// Absent arguments are null.
bool transom_f_mend_spans_(GnuDescriptor* a, GnuDescriptor* b, GnuDescriptor* c, GnuDescriptor* d,
                           GnuDescriptor* e) {
  return mend_span(a) && mend_span(b) && mend_span(c) && mend_span(d) && mend_span(e);
}

/// For a probe of the compiler.
void transom_f_widen_span_(GnuDescriptor* array) { array->span *= 2; }

static CFI_type_t code_of(const GnuDescriptor* array) {
  if (array->type == gnu_character) return CFI_type_char;
  if (array->type > gnu_complex) return CFI_type_struct;
  const size_t kind = array->element_size / (array->type == gnu_complex ? 2 : 1);
  return (CFI_type_t)(array->type + (int)(kind << CFI_type_kind_shift));
}

static int lay_out_mold(const GnuDescriptor* array, size_t declared_size, transom_view* layout) {
  const size_t element_size = array->type == gnu_character ? array->element_size : declared_size;
  if (array->rank > 0 && array->element_size != element_size) {
    return transom_f_refuse(
        "gfortran cannot pass a section of components as a mold. Give one, such as p(1)%%x");
  }
  CFI_CDESC_T(CFI_MAX_RANK) storage = {.base_addr = array->data, .elem_len = element_size};
  CFI_cdesc_t* standard = (CFI_cdesc_t*)&storage;
  standard->rank = array->rank;
  standard->type = code_of(array);
  for (int axis = 0; axis < array->rank; ++axis) {
    standard->dim[axis].extent = array->axes[axis].upper - array->axes[axis].lower + 1;
    standard->dim[axis].sm = array->axes[axis].stride * (ptrdiff_t)element_size;
  }
  return transom_f_layout_of(standard, layout);
}

/// A view of a `class(*)` argument, which begins with a descriptor. Only its type is reliable.
void transom_f_view_of_mold_(const GnuDescriptor* mold, const size_t* declared_size, View* view) {
  transom_f_seal(view, lay_out_mold(mold, *declared_size, &view->layout));
}

#endif
