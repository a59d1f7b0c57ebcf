// gfortran passes a section of components, such as p(:)%x, as it is only to a bind(C) procedure,
// which a type-bound one cannot be. For any other it makes a copy, even if the dummy argument is a
// target, and that copy is gone when the call returns. These functions keep requests from using
// one. They read gfortran's own descriptor, which has had this layout since release 8.
#include "shim.h"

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

enum { gnu_complex = 4, gnu_derived = 5, gnu_character = 6 };

/// Whether an array looks like such a copy: contiguous, and with bounds from 0. A whole array
/// that was declared with those bounds does too, but no section that names a bound.
bool transom_f_may_be_copy_(const GnuDescriptor* array) {
  ptrdiff_t dense = 1;
  for (int axis = 0; axis < array->rank; ++axis) {
    if (array->axes[axis].lower != 0 || array->axes[axis].stride != dense) return false;
    dense *= array->axes[axis].upper + 1;
  }
  return array->rank > 0;
}

static CFI_type_t code_of(const GnuDescriptor* array) {
  if (array->type == gnu_character) return CFI_type_char;
  if (array->type > gnu_complex) return CFI_type_struct;
  const size_t kind = array->element_size / (array->type == gnu_complex ? 2 : 1);
  return (CFI_type_t)(array->type + (int)(kind << CFI_type_kind_shift));
}

/// A section of components comes with the size of the whole, and a pointer to one with its span.
/// But gfortran never sets the span of a derived type, or of an allocatable array that an intrinsic
/// function has made. So only a span that could be the size of a derived type counts.
static bool has_components(const GnuDescriptor* array, size_t declared_size) {
  const ptrdiff_t size = (ptrdiff_t)array->element_size;
  if (array->rank == 0 || array->data == NULL) return false;
  if (array->type != gnu_character && array->element_size != declared_size) return true;
  if (array->type == gnu_derived || array->span <= size || array->span > 1 << 24) return false;
  return array->type == gnu_character || array->span % (size < 4 ? size : 4) == 0;
}

static int lay_out_polymorphic(const GnuDescriptor* array, size_t declared_size,
                               transom_view* layout) {
  const size_t element_size = array->type == gnu_character ? array->element_size : declared_size;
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

/// The same question for a `class(*)` argument, which begins with a descriptor.
bool transom_f_polymorphic_may_be_copy_(const GnuDescriptor* array) {
  return transom_f_may_be_copy_(array);
}

/// A view of a `class(*)` argument, for calls that cannot wait. gfortran 12 never copies those, but
/// loses the offset of a component. gfortran 14 copies components here too. Both are refused.
void transom_f_view_of_kept_(const GnuDescriptor* array, const size_t* declared_size,
                             const bool* is_suspect, View* view) {
  if (*is_suspect || has_components(array, *declared_size)) {
    const int status = transom_f_refuse(
        "gfortran cannot pass a section of components, such as p%%x, to this call. Make a view "
        "with transom_view_of_components(p%%x). If it is a whole array, name a bound, as in "
        "a(0:, :)");
    transom_f_seal(view, status);
  } else {
    transom_f_seal(view, lay_out_polymorphic(array, *declared_size, &view->layout));
  }
}

#endif
