#include "mold.inc"

!> Distributed arrays.
module transom_arrays
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_int32_t, c_int64_t, c_null_ptr, c_ptr, &
      c_size_t
  use transom_areas, only: transom_area
  use transom_calls, only: c_name, invalid, report, report_collective
  use transom_descriptors, only: mend
  use transom_library, only: max_axes, transom_array_block, transom_array_destroy, &
      transom_array_local, transom_array_ranks
  use transom_shim, only: transom_f_array_create, transom_f_array_owner, transom_f_array_view
  use transom_storages, only: transom_storage
  use transom_views, only: transom_at, transom_box, transom_reshape, transom_select, &
      transom_view, view_of_mold
  implicit none (type, external)
  private

  !> One array over all ranks of a host area, each of which has one block of it. Along an axis of n
  !> cells and p blocks, the first mod(n, p) blocks have one cell more, and blocks may be empty.
  !> Ranks are numbered with the first axis varying fastest.
  type, extends(transom_storage), public :: transom_distributed_array
    integer(c_int), private :: axes = 0
  contains
    procedure :: create, view, box, at, local, data, ranks, owner, locate, destroy
    !> The cells that `indices` lists, counted from 1 in Fortran's order; see `transom_select`.
    generic :: select => select_32, select_64
    !> The position of the first cell that a rank has, and the number of its cells along each axis.
    generic :: block => block_32, block_64
    procedure, private :: select_32, select_64, block_32, block_64
  end type

contains

  !> Allocates a zeroed array of elements like `mold`. Collective. `ranks` gives the number of
  !> blocks along each axis, and Transom chooses those that are 0.
  subroutine create(self, area, shape, mold, ranks, name, stat, errmsg)
    class(transom_distributed_array), intent(inout) :: self
    type(transom_area), intent(in) :: area
    type(*), intent(in) :: shape(..)
    MOLD, intent(in) :: mold(..)
    type(*), intent(in), optional :: ranks(..)
    class(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call self%destroy()
    status = mend(shape, ranks)
    if (status == 0) status = transom_f_array_create(area%handle, shape, view_of_mold(mold), &
        ranks, c_name(name), self%axes, self%handle)
    call report_collective(status, stat, errmsg, area=area%handle)
  end subroutine

  !> A view of the whole array, for the far side of a request, which cannot have a signal.
  type(transom_view) function view(self)
    class(transom_distributed_array), intent(in) :: self
    view = transom_f_array_view(self%handle, .false._c_bool)
  end function

  !> The block of `extent` cells that begins at `start`, on whichever ranks have them.
  type(transom_view) function box(self, start, extent)
    class(transom_distributed_array), intent(in) :: self
    type(*), intent(in) :: start(..), extent(..)
    box = transom_box(self%view(), start, extent)
  end function

  !> One cell.
  type(transom_view) function at(self, position)
    class(transom_distributed_array), intent(in) :: self
    type(*), intent(in) :: position(..)
    at = transom_at(self%view(), position)
  end function

  type(transom_view) function select_32(self, indices) result(part)
    class(transom_distributed_array), intent(in) :: self
    integer(c_int32_t), pointer, intent(in) :: indices(:)
    part = transom_select(transom_reshape(self%view()), indices)
  end function

  type(transom_view) function select_64(self, indices) result(part)
    class(transom_distributed_array), intent(in) :: self
    integer(c_int64_t), pointer, intent(in) :: indices(:)
    part = transom_select(transom_reshape(self%view()), indices)
  end function

  !> A view of this rank's block.
  type(transom_view) function local(self)
    class(transom_distributed_array), intent(in) :: self
    local = transom_f_array_view(self%handle, .true._c_bool)
  end function

  !> The address of this rank's block, for `c_f_pointer`.
  type(c_ptr) function data(self, stat, errmsg)
    class(transom_distributed_array), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    data = c_null_ptr
    call report(transom_array_local(self%handle, c_null_ptr, data), stat, errmsg)
  end function

  !> The number of blocks along each axis.
  function ranks(self, stat, errmsg)
    class(transom_distributed_array), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: ranks(:)
    integer(c_int) :: room(max_axes)
    room = 0
    call report(transom_array_ranks(self%handle, room), stat, errmsg)
    ranks = room(:self%axes)
  end function

  subroutine block_64(self, rank, start, extent, stat, errmsg)
    class(transom_distributed_array), intent(in) :: self
    integer, intent(in) :: rank
    integer(c_int64_t), intent(out) :: start(:), extent(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(find_block(self, rank, start, extent), stat, errmsg)
  end subroutine

  subroutine block_32(self, rank, start, extent, stat, errmsg)
    class(transom_distributed_array), intent(in) :: self
    integer, intent(in) :: rank
    integer(c_int32_t), intent(out) :: start(:), extent(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: first(size(start)), cells(size(extent))
    integer(c_int) :: status
    status = find_block(self, rank, first, cells)
    if (status == 0 .and. (any(first > huge(start)) .or. any(cells > huge(extent)))) then
      status = invalid("the block needs a `start` and an `extent` of integer(int64)")
    end if
    start = int(first, c_int32_t)
    extent = int(cells, c_int32_t)
    call report(status, stat, errmsg)
  end subroutine

  integer(c_int) function find_block(self, rank, start, extent) result(status)
    class(transom_distributed_array), intent(in) :: self
    integer, intent(in) :: rank
    integer(c_int64_t), intent(out) :: start(:), extent(:)
    integer(c_size_t) :: first(max_axes), cells(max_axes)
    start = 0
    extent = 0
    status = transom_array_block(self%handle, rank, first, cells)
    if (status /= 0) return
    if (size(start) /= self%axes .or. size(extent) /= self%axes) then
      status = invalid("`start` and `extent` need one entry for each axis of the array")
      return
    end if
    start = first(:self%axes) + 1
    extent = cells(:self%axes)
  end function

  !> The rank that has a cell.
  integer function owner(self, position, stat, errmsg)
    class(transom_distributed_array), intent(in) :: self
    type(*), intent(in) :: position(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    owner = -1
    status = mend(position)
    if (status == 0) status = transom_f_array_owner(self%handle, position, owner)
    call report(status, stat, errmsg)
  end function

  integer(c_int) function locate(self, on, view, address) result(status)
    class(transom_distributed_array), intent(in) :: self
    integer, intent(in), optional :: on
    type(transom_view), intent(out) :: view
    type(c_ptr), intent(inout) :: address
    view = self%local()
    if (present(on)) then
      status = invalid("a distributed array's span is this rank's block, so it takes no `on`")
    else
      status = transom_array_local(self%handle, c_null_ptr, address)
    end if
  end function

  !> Frees the array on this rank. Its views and pointers must not be used after that.
  impure elemental subroutine destroy(self)
    class(transom_distributed_array), intent(inout) :: self
    call transom_array_destroy(self%handle)
    self%handle = c_null_ptr
    self%axes = 0
  end subroutine
end module transom_arrays
