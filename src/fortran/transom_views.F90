#include "mold.inc"

!> Views, and parts of them. Positions and axes count from 1, and integers may have any kind.
!>
!> None but `transom_view_of_pointer` is a C function itself, as gfortran gives those wrong
!> strides for an allocatable array that an intrinsic function has made.
module transom_views
  use, intrinsic :: iso_c_binding, only: c_int, c_int32_t, c_int64_t, c_ptr, c_size_t
  use transom_calls, only: invalid, report
  use transom_descriptors, only: may_be_copy, mend
  use transom_library, only: max_axes
  use transom_shim
  implicit none (type, external)
  private
  public :: transom_view, transom_view_of, transom_device_view, transom_box, transom_at
  public :: transom_slice, transom_select, transom_permute, transom_reshape, transom_extents
  public :: transom_view_of_components, transom_view_of_pointer, view_of_argument, view_of_mold

  interface
    !> A view of what an array pointer points to, even if that is a section of components.
    function transom_view_of_pointer(array) result(view) bind(c, name="transom_f_view_of")
      import
      type(*), intent(in), asynchronous, target :: array(..)
      type(transom_view) :: view
    end function
  end interface

  !> The entries of an axis, by default the first, that `indices` lists. The view refers to the
  !> list, which must therefore be a contiguous target. A request makes its own copy of it.
  interface transom_select
    module procedure select_32, select_64
  end interface

#ifdef __GFORTRAN__
  interface
    subroutine transom_f_view_of_mold(mold, declared_size, view)
      import
      class(*), intent(in) :: mold(..)
      integer(c_size_t), intent(in) :: declared_size
      type(transom_view), intent(inout) :: view
    end subroutine
  end interface
#endif

contains

  !> A view of a variable or a section, which is never copied. It must not be an expression,
  !> whose value is gone before the view is used.
  type(transom_view) function transom_view_of(array) result(view)
    type(*), intent(in), asynchronous, target :: array(..)
    if (may_be_copy(array)) then
      view = transom_f_failed_view(invalid("gfortran has made a copy of this array for the " // &
          "call. Give a variable, transom_view_of_components(p, p(1)%x) in place of p%x, or " // &
          "transom_view_of_pointer(pointer)"))
    else
      view = view_of_argument(array)
    end if
  end function

  !> A view of one component of each element of `array`. `first` is that of its first element.
  !>
  !> It cannot take `p%x` itself. gfortran would copy that or, for a C function, would move an
  !> allocatable `p` by the offset of `x` and leave it there.
  type(transom_view) function transom_view_of_components(array, first) result(view)
    type(*), intent(in), asynchronous, target :: array(..), first(..)
    view = transom_f_components(transom_view_of(array), first)
  end function

  !> A view of an argument that may be a copy, for a call that is done with it when it returns.
  type(transom_view) function view_of_argument(array) result(view)
    type(*), intent(in), asynchronous, target :: array(..)
    integer(c_int) :: status
    status = mend(array)
    if (status == 0) view = transom_view_of_pointer(array)
    if (status /= 0) view = transom_f_failed_view(status)
  end function

  !> A view that serves only for its type.
  type(transom_view) function view_of_mold(mold) result(view)
    MOLD, intent(in) :: mold(..)
#ifdef __GFORTRAN__
    select rank (mold)
    rank (0)
      select type (mold)
      type is (character(*))  ! whose descriptor may have a wrong type and length
        view = transom_view_of_pointer(mold)
        return
      end select
    end select
    call transom_f_view_of_mold(mold, storage_size(mold, c_size_t) / 8, view)
#else
    view = transom_view_of_pointer(mold)
#endif
  end function

  !> A view of a contiguous array in device memory, whose elements have the type of `mold`.
  type(transom_view) function transom_device_view(address, shape, mold) result(view)
    type(c_ptr), intent(in) :: address
    type(*), intent(in) :: shape(..)
    MOLD, intent(in) :: mold(..)
    integer(c_int) :: status
    status = mend(shape)
    if (status == 0) view = transom_f_device_view(address, shape, view_of_mold(mold))
    if (status /= 0) view = transom_f_failed_view(status)
  end function

  !> The block of `extent` elements that begins at `start`. Both have an entry for each axis.
  type(transom_view) function transom_box(view, start, extent) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in) :: start(..), extent(..)
    integer(c_int) :: status
    status = mend(start, extent)
    if (status == 0) part = transom_f_box(view, start, extent)
    if (status /= 0) part = transom_f_failed_view(status)
  end function

  !> The one element at `position`.
  type(transom_view) function transom_at(view, position) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in) :: position(..)
    integer(c_int) :: status
    status = mend(position)
    if (status == 0) part = transom_f_box(view, position)
    if (status /= 0) part = transom_f_failed_view(status)
  end function

  !> The entries `first:last:step` of an axis. The step may be negative.
  type(transom_view) function transom_slice(view, axis, first, last, step) result(part)
    type(transom_view), intent(in) :: view
    integer, intent(in) :: axis
    type(*), intent(in) :: first(..), last(..)
    type(*), intent(in), optional :: step(..)
    integer(c_int) :: status
    status = mend(first, last, step)
    if (status == 0) part = transom_f_slice(view, axis, first, last, step)
    if (status /= 0) part = transom_f_failed_view(status)
  end function

  !> The same elements, with axis `order(i)` as axis `i`.
  type(transom_view) function transom_permute(view, order) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in) :: order(..)
    integer(c_int) :: status
    status = mend(order)
    if (status == 0) part = transom_f_permute(view, order)
    if (status /= 0) part = transom_f_failed_view(status)
  end function

  !> A flat or contiguous view with another shape, or without `shape` a flat one.
  type(transom_view) function transom_reshape(view, shape) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in), optional :: shape(..)
    integer(c_int) :: status
    status = mend(shape)
    if (status == 0) part = transom_f_reshape(view, shape)
    if (status /= 0) part = transom_f_failed_view(status)
  end function

  type(transom_view) function select_32(view, indices, axis) result(part)
    type(transom_view), intent(in) :: view
    integer(c_int32_t), pointer, intent(in) :: indices(:)
    integer, intent(in), optional :: axis
    part = select_any(view, indices, axis)
  end function

  type(transom_view) function select_64(view, indices, axis) result(part)
    type(transom_view), intent(in) :: view
    integer(c_int64_t), pointer, intent(in) :: indices(:)
    integer, intent(in), optional :: axis
    part = select_any(view, indices, axis)
  end function

  type(transom_view) function select_any(view, indices, axis) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in), target :: indices(..)
    integer, intent(in), optional :: axis
    integer(c_int) :: status
    status = mend(indices)
    if (status == 0) part = transom_f_select(view, indices, axis)
    if (status /= 0) part = transom_f_failed_view(status)
  end function

  !> The number of entries along each axis. The list is empty for one element, and after a failure.
  function transom_extents(view, stat, errmsg) result(extents)
    type(transom_view), intent(in) :: view
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), allocatable :: extents(:)
    integer(c_int64_t) :: room(max_axes)
    integer(c_int) :: axes
    axes = 0
    call report(transom_f_extents(view, axes, room), stat, errmsg)
    extents = room(:axes)
  end function
end module transom_views
