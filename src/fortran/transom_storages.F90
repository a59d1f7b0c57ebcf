!> What buffers and distributed arrays have in common: memory that comes back as an array pointer.
module transom_storages
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_f_pointer, c_int, c_loc, &
      c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use transom_calls, only: report
  use transom_descriptors, only: mend
  use transom_library, only: max_axes
  use transom_shim, only: transom_f_pointer_bounds, transom_view
  implicit none (type, external)
  private

  type, abstract, public :: transom_storage
    !> The object of the C interface, for programs in both languages.
    type(c_ptr) :: handle = c_null_ptr
  contains
    !> Points `array` to this rank's part, or to that of the rank `on` of this node. The pointer has
    !> the part's rank, or rank 1. `lower` gives its lower bounds, which views do not follow.
    generic :: span => span_int8, span_int16, span_int32, span_int64, span_real32, span_real64, &
        span_complex32, span_complex64, span_logical, span_bool
    procedure, private :: span_int8, span_int16, span_int32, span_int64, span_real32, span_real64
    procedure, private :: span_complex32, span_complex64, span_logical, span_bool
    !> For `span`: a view of such a part, and its address.
    procedure(locate_part), deferred :: locate
  end type

  abstract interface
    integer(c_int) function locate_part(self, on, view, address) result(status)
      import
      class(transom_storage), intent(in) :: self
      integer, intent(in), optional :: on
      type(transom_view), intent(out) :: view
      type(c_ptr), intent(inout) :: address
    end function
  end interface

  !> The target of pointers to empty parts, which may have no address.
  complex(real64), target :: nothing

contains

  !> The address and the bounds of a pointer. The address is null after a failure.
  subroutine find(self, mold, axes, lower, on, address, first, last, elements, stat, errmsg)
    class(transom_storage), intent(in) :: self
    type(*), intent(in) :: mold(..)
    integer, intent(in) :: axes
    type(*), intent(in), optional :: lower(..)
    integer, intent(in), optional :: on
    type(c_ptr), intent(out) :: address
    integer(int64), intent(out) :: first(max_axes), last(max_axes), elements
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    type(transom_view) :: view
    integer(c_int) :: status
    address = c_null_ptr
    first = 1
    last = 1
    status = mend(lower)
    if (status == 0) status = self%locate(on, view, address)
    if (status == 0) status = transom_f_pointer_bounds(view, mold, axes, lower, first, last)
    elements = product(last - first + 1)
    if (elements == 0) address = c_loc(nothing)
    if (status /= 0) address = c_null_ptr
    call report(status, stat, errmsg)
  end subroutine

#define NAME span_int8
#define ELEMENT integer(int8)
#include "span.inc"
#define NAME span_int16
#define ELEMENT integer(int16)
#include "span.inc"
#define NAME span_int32
#define ELEMENT integer(int32)
#include "span.inc"
#define NAME span_int64
#define ELEMENT integer(int64)
#include "span.inc"
#define NAME span_real32
#define ELEMENT real(real32)
#include "span.inc"
#define NAME span_real64
#define ELEMENT real(real64)
#include "span.inc"
#define NAME span_complex32
#define ELEMENT complex(real32)
#include "span.inc"
#define NAME span_complex64
#define ELEMENT complex(real64)
#include "span.inc"
#define NAME span_logical
#define ELEMENT logical
#include "span.inc"
#define NAME span_bool
#define ELEMENT logical(c_bool)
#include "span.inc"
end module transom_storages
