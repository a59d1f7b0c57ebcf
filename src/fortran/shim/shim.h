/// \file
/// The part of the Fortran binding that reads array descriptors. Their layout is the Fortran
/// compiler's choice, so these files must be compiled with its own ISO_Fortran_binding.h.
/// `transom_shim.f90` declares the functions that Fortran calls.
#ifndef TRANSOM_FORTRAN_SHIM_H
#define TRANSOM_FORTRAN_SHIM_H

#include <transom/transom.h>

#include <ISO_Fortran_binding.h>
#include <stdbool.h>

/// Makes the function return the status of a call that has failed.
#define TRY(call)                     \
  do {                                \
    const int status_ = (int)(call);  \
    if (status_ != 0) return status_; \
  } while (0)

enum { max_axes = TRANSOM_MAX_DIMENSIONS };

// Errors. A status is the library's, or a negated one if the message is the binding's own.

/// Keeps a message as this thread's latest, and returns the status of an invalid argument.
__attribute__((format(printf, 1, 2))) int transom_f_refuse(const char* format, ...);

/// Makes an earlier failure the latest again, and returns its status.
int transom_f_repeat(int status, const char* message);

/// The message of this thread's latest failure, which had this status.
const char* transom_f_message(int status);

/// A part of a message.
typedef struct Text {
  char text[96];
} Text;

/// Up to `max_axes` numbers, with `between` between them.
Text transom_f_join(const int64_t* numbers, int count, const char* between);

/// The extents of a view, as in "4x5".
Text transom_f_extents_text(const transom_view* view);

// Elements and descriptors.

/// The type of the elements of a variable.
int transom_f_type_of(const CFI_cdesc_t* variable, transom_type* type);

/// Fails unless `given`, which is the type of `what`, is `wanted`, which is that of `holder`.
int transom_f_match_types(const char* what, transom_type given, const char* holder,
                          transom_type wanted);

/// The number of elements of a scalar or an array.
size_t transom_f_count(const CFI_cdesc_t* variable);

/// Reads a scalar or a list of at most `room` integers of any kind. `what` names the argument.
int transom_f_integers(const CFI_cdesc_t* list, const char* what, size_t room, int64_t* values,
                       int* count);

/// The same for a list that must have `count` entries.
int transom_f_exactly(const CFI_cdesc_t* list, const char* what, int count, int64_t* values);

// Views.

/// Fortran's `transom_view`. The functions that make one have no `stat`, so it carries their
/// failure to the call that uses it.
typedef struct View {
  uint64_t mark;   ///< Tells a view from a user's derived type, and from one that was never set.
  int64_t status;  ///< If it is not 0, only `problem` is set.
  transom_view layout;
  char problem[224];
} View;

_Static_assert(sizeof(View) == 56 * sizeof(int64_t), "transom_shim.f90 repeats this size");

/// Gives a view its status, and the message of a failure.
void transom_f_seal(View* view, int status);

/// Copies out the layout of a view, or fails as the function that made it did.
int transom_f_open(const View* view, transom_view* layout);

/// The type of the elements of a view.
int transom_f_type_in(const View* mold, transom_type* type);

/// Whether a variable is a `transom_view`.
bool transom_f_is_view(const CFI_cdesc_t* variable);

/// The layout of a variable's own memory or, if it is a view, of what it views.
int transom_f_layout_of(const CFI_cdesc_t* variable, transom_view* layout);

/// The entries of an axis that count, which are fewer or more in a selection.
static inline size_t extent_of(const transom_view* view, int axis) {
  const bool is_selected = view->indices.type != 0 && axis == view->selected_axis;
  return is_selected ? view->indices.count : view->extents[axis];
}

/// The number of elements of a view.
static inline size_t size_of(const transom_view* view) {
  size_t count = 1;
  for (int axis = 0; axis < view->dimensions; ++axis) count *= extent_of(view, axis);
  return count;
}

/// Reverses the first `axes` axes. The library then walks them in Fortran's order.
void transom_f_reverse(transom_view* view, int axes);

/// Replaces the first axis by `axes` axes with these extents, of which the first varies fastest.
void transom_f_unflatten(transom_view* view, int axes, const size_t* extents);

#endif
