!> What the tests share: an area, an engine, and assertions that end the job.
module support
  use, intrinsic :: iso_c_binding, only: c_double, c_int
  use, intrinsic :: iso_fortran_env
  use mpi_f08
  use transom
  implicit none (type, external)
  public

  type, bind(c) :: particle
    real(c_double) :: x = 0, y = 0
    integer(c_int) :: id = 0, hops = 0
  end type

  type(transom_area) :: area
  type(transom_engine) :: dma
  integer :: me, ranks, right, left, stat
  character(400) :: errmsg

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (error_unit, "(a, i0, 2a)") "FAILED on rank ", me, ": ", what
    flush (error_unit)
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end subroutine

  !> The latest call must have failed with this text, and by default for an invalid argument.
  subroutine check_error(text, status)
    character(*), intent(in) :: text
    integer, intent(in), optional :: status
    integer :: expected
    expected = transom_error_invalid_argument
    if (present(status)) expected = status
    call check(stat == expected .and. index(errmsg, "transom: ") == 1 &
        .and. index(errmsg, text) > 0, "expected the error '" // text // "', got: " // trim(errmsg))
    errmsg = ""
  end subroutine

  !> Numbers that tell a rank and a place.
  pure function pattern(rank, count)
    integer, intent(in) :: rank, count
    integer :: pattern(count), i
    pattern = [(1000000 * rank + i, i = 1, count)]
  end function
end module support
