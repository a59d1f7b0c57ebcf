#include "kept.inc"

!> Views, and parts of them. Positions and axes count from 1, and integers may have any kind.
!>
!> None but `transom_view_of_components` is a C function itself, as gfortran 12 gives those wrong
!> strides for an allocatable array that an intrinsic function has made.
module transom_views
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_int32_t, c_int64_t, c_ptr, c_size_t
  use transom_calls, only: report
  use transom_library, only: max_axes
  use transom_shim
  implicit none (type, external)
  private
  public :: transom_view, transom_view_of, transom_device_view, transom_box, transom_at
  public :: transom_slice, transom_select, transom_permute, transom_reshape, transom_extents
  public :: transom_view_of_components, view_of_mold, may_be_copy

  interface
    !> A view of a section of components, such as `p(:)%x`, or of a pointer to one.
    function transom_view_of_components(array) result(view) bind(c, name="transom_f_view_of")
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
    logical(c_bool) function transom_f_may_be_copy(array)
      import
      type(*), intent(in) :: array(..)
    end function

    logical(c_bool) function transom_f_polymorphic_may_be_copy(array)
      import
      class(*), intent(in), target :: array(..)
    end function

    subroutine transom_f_view_of_kept(array, declared_size, is_suspect, view)
      import
      class(*), intent(in), asynchronous, target :: array(..)
      integer(c_size_t), intent(in) :: declared_size
      logical(c_bool), intent(in) :: is_suspect
      type(transom_view), intent(inout) :: view
    end subroutine
  end interface
#endif

contains

  !> A view of any other variable or section, which is never copied. It must not be an expression,
  !> whose value is gone before the view is used.
  type(transom_view) function transom_view_of(array) result(view)
    KEPT, intent(in), asynchronous, target :: array(..)
#ifdef __GFORTRAN__
    type :: pair
      integer :: first, second
    end type
    type(pair) :: probe(2)
    logical(c_bool) :: is_suspect
    is_suspect = transom_f_polymorphic_may_be_copy(array)
    if (is_suspect) then  ! only if this release copies components
      probe = pair(0, 0)
      is_suspect = transom_f_polymorphic_may_be_copy(probe%second)
    end if
    view = polymorphic_view(array, is_suspect)
#else
    view = transom_view_of_components(array)
#endif
  end function

  !> A view that serves only for its type.
  type(transom_view) function view_of_mold(mold) result(view)
    KEPT, intent(in) :: mold(..)
#ifdef __GFORTRAN__
    view = polymorphic_view(mold, .false._c_bool)
#else
    view = transom_view_of_components(mold)
#endif
  end function

#ifdef __GFORTRAN__
  type(transom_view) function polymorphic_view(array, is_suspect) result(view)
    class(*), intent(in), asynchronous, target :: array(..)
    logical(c_bool), intent(in) :: is_suspect
    select rank (array)
    rank (0)
      select type (array)
      type is (character(*))  ! whose descriptor may have a wrong type and length
        view = transom_view_of_components(array)
        return
      end select
    end select
    call transom_f_view_of_kept(array, storage_size(array, c_size_t) / 8, is_suspect, view)
  end function
#endif

  !> A view of a contiguous array in device memory, whose elements have the type of `mold`.
  type(transom_view) function transom_device_view(address, shape, mold) result(view)
    type(c_ptr), intent(in) :: address
    type(*), intent(in) :: shape(..)
    KEPT, intent(in) :: mold(..)
    view = transom_f_device_view(address, shape, view_of_mold(mold))
  end function

  !> The block of `extent` elements that begins at `start`. Both have an entry for each axis.
  type(transom_view) function transom_box(view, start, extent) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in) :: start(..), extent(..)
    part = transom_f_box(view, start, extent)
  end function

  !> The one element at `position`.
  type(transom_view) function transom_at(view, position) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in) :: position(..)
    part = transom_f_box(view, position)
  end function

  !> The entries `first:last:step` of an axis. The step may be negative.
  type(transom_view) function transom_slice(view, axis, first, last, step) result(part)
    type(transom_view), intent(in) :: view
    integer, intent(in) :: axis
    type(*), intent(in) :: first(..), last(..)
    type(*), intent(in), optional :: step(..)
    part = transom_f_slice(view, axis, first, last, step)
  end function

  !> The same elements, with axis `order(i)` as axis `i`.
  type(transom_view) function transom_permute(view, order) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in) :: order(..)
    part = transom_f_permute(view, order)
  end function

  !> A flat or contiguous view with another shape, or without `shape` a flat one.
  type(transom_view) function transom_reshape(view, shape) result(part)
    type(transom_view), intent(in) :: view
    type(*), intent(in), optional :: shape(..)
    part = transom_f_reshape(view, shape)
  end function

  type(transom_view) function select_32(view, indices, axis) result(part)
    type(transom_view), intent(in) :: view
    integer(c_int32_t), pointer, intent(in) :: indices(:)
    integer, intent(in), optional :: axis
    part = transom_f_select(view, indices, axis)
  end function

  type(transom_view) function select_64(view, indices, axis) result(part)
    type(transom_view), intent(in) :: view
    integer(c_int64_t), pointer, intent(in) :: indices(:)
    integer, intent(in), optional :: axis
    part = transom_f_select(view, indices, axis)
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

  !> Whether the compiler may have copied an argument for the call, although the dummy is a target.
  logical(c_bool) function may_be_copy(array)
    type(*), intent(in) :: array(..)
#ifdef __GFORTRAN__
    may_be_copy = transom_f_may_be_copy(array)
#else
    may_be_copy = .false.
#endif
  end function
end module transom_views
