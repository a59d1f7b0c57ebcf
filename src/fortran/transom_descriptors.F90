!> Guards against the wrong descriptors and the copies that gfortran makes; see shim/gfortran.c.
!>
!> Every assumed-type argument of the user's must pass through `mend` before it goes to C.
module transom_descriptors
  use, intrinsic :: iso_c_binding, only: c_bool, c_int
  use transom_calls, only: invalid
  implicit none (type, external)
  private
  public :: mend, may_be_copy

#ifdef __GFORTRAN__
  interface
    logical(c_bool) function transom_f_may_be_copy(array)
      import
      type(*), intent(in) :: array(..)
    end function

    ! It writes to the descriptors, which `intent(in)` would deny.
    logical(c_bool) function transom_f_mend_spans(a, b, c, d, e)
      import
      type(*), target, optional :: a(..), b(..), c(..), d(..), e(..)
    end function

    subroutine transom_f_widen_span(array)
      integer, allocatable, intent(inout) :: array(:)
    end subroutine
  end interface
#endif

contains

  !> Makes sure that C will get the right strides for up to five arguments, or fails.
  integer(c_int) function mend(a, b, c, d, e) result(status)
    type(*), target, optional :: a(..), b(..), c(..), d(..), e(..)
    status = 0
#ifdef __GFORTRAN__
    if (transom_f_mend_spans(a, b, c, d, e)) return
    if (.not. passes_unset_spans()) return
    status = invalid("gfortran has not told this array's stride. If it is allocatable, " // &
        "`allocate` it before you assign to it. If it points to components, give " // &
        "transom_view_of_pointer(pointer)")
#endif
  end function

#ifdef __GFORTRAN__
  !> Whether this release passes on the span of an allocatable array, as 14 does and 12 does not.
  logical function passes_unset_spans()
    integer, allocatable :: probe(:)
    allocate (probe(2), source=0)
    call transom_f_widen_span(probe)
    passes_unset_spans = .not. transom_f_mend_spans(probe)
  end function
#endif

  !> Whether the compiler may have copied an argument for the call, although the dummy is a target.
  logical(c_bool) function may_be_copy(array)
    type(*), intent(in) :: array(..)
#ifdef __GFORTRAN__
    may_be_copy = transom_f_may_be_copy(array)
#else
    may_be_copy = .false.
#endif
  end function
end module transom_descriptors
