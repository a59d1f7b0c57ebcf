!> Buffers and signals, which an area makes.
module transom_buffers
  use, intrinsic :: iso_c_binding, only: c_int, c_int32_t, c_int64_t, c_null_ptr, c_ptr
  use mpi_f08, only: MPI_ADDRESS_KIND, MPI_Win, MPI_WIN_NULL
  use transom_calls, only: report
  use transom_library, only: transom_buffer_data, transom_buffer_destroy, transom_buffer_span, &
      transom_signal_destroy
  use transom_shim, only: transom_f_buffer_on, transom_f_buffer_window
  use transom_storages, only: transom_storage
  use transom_views, only: transom_at, transom_box, transom_select, transom_view
  implicit none (type, external)
  private

  !> An array on each rank of an area, which all ranks can reach. Its shape may differ by rank.
  type, extends(transom_storage), public :: transom_buffer
    !> This rank or, for a buffer from `heap_open`, the rank that has its one part.
    integer :: rank = 0
    !> Whether it is from `heap_allocate`.
    logical :: is_on_heap = .false.
  contains
    procedure :: on, box, at, data, window, locate
    !> The entries of an axis of a rank's part that `indices` lists; see `transom_select`.
    generic :: select => select_32, select_64
    procedure, private :: select_32, select_64
    procedure :: destroy => destroy_buffer
  end type

  !> A counter on each rank, which other ranks add to after their data has arrived.
  type, public :: transom_signal
    !> The object of the C interface, for programs in both languages.
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: destroy => destroy_signal
  end type

contains

  !> A view of the part of any rank, with the shape that that rank gave. Does not communicate.
  type(transom_view) function on(self, rank)
    class(transom_buffer), intent(in) :: self
    integer, intent(in) :: rank
    on = transom_f_buffer_on(self%handle, rank)
  end function

  !> The block of `extent` elements of a rank's part that begins at `start`.
  type(transom_view) function box(self, rank, start, extent)
    class(transom_buffer), intent(in) :: self
    integer, intent(in) :: rank
    type(*), intent(in) :: start(..), extent(..)
    box = transom_box(self%on(rank), start, extent)
  end function

  !> One element of a rank's part.
  type(transom_view) function at(self, rank, position)
    class(transom_buffer), intent(in) :: self
    integer, intent(in) :: rank
    type(*), intent(in) :: position(..)
    at = transom_at(self%on(rank), position)
  end function

  type(transom_view) function select_32(self, rank, indices, axis) result(part)
    class(transom_buffer), intent(in) :: self
    integer, intent(in) :: rank
    integer(c_int32_t), pointer, intent(in) :: indices(:)
    integer, intent(in), optional :: axis
    part = transom_select(self%on(rank), indices, axis)
  end function

  type(transom_view) function select_64(self, rank, indices, axis) result(part)
    class(transom_buffer), intent(in) :: self
    integer, intent(in) :: rank
    integer(c_int64_t), pointer, intent(in) :: indices(:)
    integer, intent(in), optional :: axis
    part = transom_select(self%on(rank), indices, axis)
  end function

  !> The address of this rank's part, or of that of the rank `on` of this node, for `c_f_pointer`.
  !> A device area's is in device memory.
  type(c_ptr) function data(self, on, stat, errmsg)
    class(transom_buffer), intent(in) :: self
    integer, intent(in), optional :: on
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    data = c_null_ptr
    if (present(on)) then
      call report(transom_buffer_span(self%handle, on, data), stat, errmsg)
    else
      call report(transom_buffer_data(self%handle, data), stat, errmsg)
    end if
  end function

  !> The window that holds the buffer, and where the part of `rank` begins, for plain MPI calls.
  subroutine window(self, rank, win, displacement, stat, errmsg)
    class(transom_buffer), intent(in) :: self
    integer, intent(in) :: rank
    type(MPI_Win), intent(out) :: win
    integer(MPI_ADDRESS_KIND), intent(out) :: displacement
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: place
    win = MPI_WIN_NULL
    place = 0
    call report(transom_f_buffer_window(self%handle, rank, win%MPI_VAL, place), stat, errmsg)
    displacement = place
  end subroutine

  integer(c_int) function locate(self, on, view, address) result(status)
    class(transom_buffer), intent(in) :: self
    integer, intent(in), optional :: on
    type(transom_view), intent(out) :: view
    type(c_ptr), intent(inout) :: address
    integer :: rank
    rank = self%rank
    if (present(on)) rank = on
    view = self%on(rank)
    if (self%is_on_heap .and. rank == self%rank) then
      status = transom_buffer_data(self%handle, address)
    else  ! which refuses device memory
      status = transom_buffer_span(self%handle, rank, address)
    end if
  end function

  !> Frees the buffer on this rank. Its views and pointers must not be used after that.
  impure elemental subroutine destroy_buffer(self)
    class(transom_buffer), intent(inout) :: self
    call transom_buffer_destroy(self%handle)
    self%is_on_heap = .false.
    self%handle = c_null_ptr
  end subroutine

  !> Frees the signal on this rank.
  impure elemental subroutine destroy_signal(self)
    class(transom_signal), intent(inout) :: self
    call transom_signal_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module transom_buffers
