!> What all calls have in common: how they report a failure, and how they pass values to C.
!>
!> A call with an assumed-type argument declares `errmsg` and `name` as `class(*)`, which holds its
!> own length. If an assumed-type argument is given characters, gfortran 12 passes a hidden length
!> for it, which the procedure would take for that of its next `character(*)`.
module transom_calls
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int, c_int32_t, c_null_char, &
      c_null_ptr, c_ptr, c_size_t
  use transom_shim, only: transom_f_abort, transom_f_copy_message, transom_f_invalid, &
      transom_f_withdraw
  implicit none (type, external)
  private
  public :: report, report_collective, invalid, c_name, flag, listed

contains

  !> Without `stat`, a failure prints its message and ends the job. Success leaves `errmsg` alone.
  subroutine report(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    if (present(stat)) stat = abs(status)
    if (status == 0) return
    if (.not. present(stat)) call transom_f_abort(status)
    if (.not. present(errmsg)) return
    select type (errmsg)
    type is (character(*))
      call transom_f_copy_message(status, errmsg, len(errmsg, c_size_t))
    class default
      call transom_f_abort(invalid("`errmsg` must be a character variable"))
    end select
  end subroutine

  !> The same for a collective on an area or an engine. If the binding has refused it, which a
  !> negative status says, the other ranks may be waiting in it.
  subroutine report_collective(status, stat, errmsg, area, engine)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: area, engine
    if (status < 0 .and. present(stat)) then
      if (present(area)) call transom_f_withdraw(area, c_null_ptr)
      if (present(engine)) call transom_f_withdraw(c_null_ptr, engine)
    end if
    call report(status, stat, errmsg)
  end subroutine

  !> The status of an invalid argument, with this message.
  integer(c_int) function invalid(message)
    character(*), intent(in) :: message
    invalid = transom_f_invalid(message // c_null_char)
  end function

  !> The length is fixed, as gfortran keeps a deferred one in a variable that threads share.
  function c_name(name)
    class(*), intent(in), optional :: name
    character(256, c_char) :: c_name
    c_name = c_null_char
    if (.not. present(name)) return
    select type (name)
    type is (character(*))
      c_name = name(:min(len_trim(name), len(c_name) - 1)) // c_null_char
    class default
      call transom_f_abort(invalid("`name` must be a character string"))
    end select
  end function

  !> 1 if it is present and true, and otherwise 0.
  pure integer(c_int32_t) function flag(condition)
    logical, intent(in), optional :: condition
    flag = 0
    if (present(condition)) flag = merge(1, 0, condition)
  end function

  !> A copy of a list of ranks that the library keeps.
  function listed(address, count) result(ranks)
    type(c_ptr), intent(in) :: address
    integer(c_int), intent(in) :: count
    integer :: ranks(count)
    integer(c_int), pointer :: kept(:)
    if (count == 0) return
    call c_f_pointer(address, kept, [count])
    ranks = kept
  end function
end module transom_calls
