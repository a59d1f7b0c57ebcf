!> Halos.
!>
!> A *field* is an array or a view on this rank. It has the grid's extents or the mesh's count, or
!> is flat. One more axis gives each cell several values. A call takes up to eight fields, and one
!> whose name ends in `_views` takes a list of any length.
module transom_halos
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_null_ptr, c_ptr, c_size_t
  use transom_calls, only: flag, listed, report, report_collective
  use transom_constants, only: transom_sum
  use transom_descriptors, only: mend
  use transom_engines, only: transom_engine
  use transom_grids, only: describe, transom_grid
  use transom_library
  use transom_shim
  use transom_views, only: transom_view_of, view_of_argument
  implicit none (type, external)
  private

  !> A plan for filling ghost cells from the ranks that own them, and for adding them back. All
  !> ranks must make the same exchanges, but an exchange waits only for the neighbours.
  type, public :: transom_halo
    !> The object of the C interface, for programs in both languages.
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int), private :: cell_axes = 0
    logical(c_bool), private :: components_first = .false.
  contains
    !> Plans exchanges on a grid, or on a list of staggered grids with a field for each. Collective.
    !> With `components_first`, a cell's values lie along the first axis, and not along the last.
    !> With `cell_bytes`, the buffers for cells of that size are reserved at once.
    generic :: create => create_on_grid, create_on_grids
    procedure, private :: create_on_grid, create_on_grids
    procedure :: create_mesh, exchange, start, reduce, start_reduce, finish, neighbours, destroy
    procedure :: exchange_views, start_views, reduce_views, start_reduce_views
  end type

contains

  subroutine create_on_grid(self, engine, grid, components_first, cell_bytes, stat, errmsg)
    class(transom_halo), intent(inout) :: self
    type(transom_engine), intent(in) :: engine
    type(transom_grid), intent(in) :: grid
    logical, intent(in), optional :: components_first
    integer, intent(in), optional :: cell_bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(transom_grid) :: grids(1)
    grids(1) = grid
    call self%create(engine, grids, components_first, cell_bytes, stat, errmsg)
  end subroutine

  subroutine create_on_grids(self, engine, grids, components_first, cell_bytes, stat, errmsg)
    class(transom_halo), intent(inout) :: self
    type(transom_engine), intent(in) :: engine
    type(transom_grid), intent(in) :: grids(:)
    logical, intent(in), optional :: components_first
    integer, intent(in), optional :: cell_bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(grid_description) :: descriptions(size(grids))
    integer(c_int) :: status
    integer :: i
    call self%destroy()
    self%components_first = flag(components_first) /= 0
    status = 0
    do i = 1, size(grids)
      if (status == 0) status = describe(grids(i), descriptions(i))
      if (status == 0) self%cell_axes = descriptions(i)%dimensions
    end do
    if (status == 0) then
      status = transom_halo_create(engine%handle, descriptions, size(grids, kind=c_size_t), &
          options_for(cell_bytes), self%handle)
    end if
    call report_collective(status, stat, errmsg, engine=engine%handle)
  end subroutine

  !> Plans exchanges on a mesh. Collective. `owned` and `ghosts` are global indices. A field holds
  !> the owned cells and then the ghosts, unless `owned_at` and `ghosts_at` give their places, from
  !> 1. Each of the four is a list of integers or a `transom_range`, which only this call reads.
  !> `cells` is the length of a field, if it goes on after the last of those places.
  subroutine create_mesh(self, engine, owned, ghosts, owned_at, ghosts_at, cells, &
      components_first, cell_bytes, stat, errmsg)
    class(transom_halo), intent(inout) :: self
    type(transom_engine), intent(in) :: engine
    type(*), intent(in) :: owned(..), ghosts(..)
    type(*), intent(in), optional :: owned_at(..), ghosts_at(..), cells(..)
    logical, intent(in), optional :: components_first
    integer, intent(in), optional :: cell_bytes
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call self%destroy()
    self%components_first = flag(components_first) /= 0
    self%cell_axes = 1
    status = mend(owned, ghosts, owned_at, ghosts_at, cells)
    if (status == 0) status = transom_f_halo_create_mesh(engine%handle, owned, ghosts, owned_at, &
        ghosts_at, cells, options_for(cell_bytes), self%handle)
    call report_collective(status, stat, errmsg, engine=engine%handle)
  end subroutine

  pure type(halo_options) function options_for(cell_bytes) result(options)
    integer, intent(in), optional :: cell_bytes
    if (present(cell_bytes)) options%cell_bytes = cell_bytes
  end function

  !> Fills the fields' ghosts: `start`, and then `finish`.
  subroutine exchange(self, a, b, c, d, e, f, g, h, stat, errmsg)
    class(transom_halo), intent(in) :: self
    type(*), intent(inout), target :: a(..)
    type(*), intent(inout), target, optional :: b(..), c(..), d(..), e(..), f(..), g(..), h(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
#define VIEW view_of_argument
#include "fields.inc"
    call report(run(self, step_exchange, transom_sum, fields(:count)), stat, errmsg)
  end subroutine

  !> Starts sending the fields' outer cells. Until `finish`, you must not change those cells or use
  !> the ghosts.
  subroutine start(self, a, b, c, d, e, f, g, h, stat, errmsg)
    class(transom_halo), intent(in) :: self
    type(*), intent(inout), asynchronous, target :: a(..)
    type(*), intent(inout), asynchronous, target, optional :: b(..), c(..), d(..), e(..), f(..), &
        g(..), h(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
#define VIEW transom_view_of
#include "fields.inc"
    call report(run(self, step_start, transom_sum, fields(:count)), stat, errmsg)
  end subroutine

  !> Combines each ghost into the cell that it mirrors: `start_reduce`, and then `finish`.
  subroutine reduce(self, op, a, b, c, d, e, f, g, h, stat, errmsg)
    class(transom_halo), intent(in) :: self
    integer, intent(in) :: op
    type(*), intent(inout), target :: a(..)
    type(*), intent(inout), target, optional :: b(..), c(..), d(..), e(..), f(..), g(..), h(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
#define VIEW view_of_argument
#include "fields.inc"
    call report(run(self, step_reduce, op, fields(:count)), stat, errmsg)
  end subroutine

  !> Starts sending the fields' ghosts, which you must not change until `finish`.
  subroutine start_reduce(self, op, a, b, c, d, e, f, g, h, stat, errmsg)
    class(transom_halo), intent(in) :: self
    integer, intent(in) :: op
    type(*), intent(inout), asynchronous, target :: a(..)
    type(*), intent(inout), asynchronous, target, optional :: b(..), c(..), d(..), e(..), f(..), &
        g(..), h(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
#define VIEW transom_view_of
#include "fields.inc"
    call report(run(self, step_start_reduce, op, fields(:count)), stat, errmsg)
  end subroutine

  subroutine exchange_views(self, fields, stat, errmsg)
    class(transom_halo), intent(in) :: self
    type(transom_view), intent(in) :: fields(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(run(self, step_exchange, transom_sum, fields), stat, errmsg)
  end subroutine

  subroutine start_views(self, fields, stat, errmsg)
    class(transom_halo), intent(in) :: self
    type(transom_view), intent(in) :: fields(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(run(self, step_start, transom_sum, fields), stat, errmsg)
  end subroutine

  subroutine reduce_views(self, op, fields, stat, errmsg)
    class(transom_halo), intent(in) :: self
    integer, intent(in) :: op
    type(transom_view), intent(in) :: fields(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(run(self, step_reduce, op, fields), stat, errmsg)
  end subroutine

  subroutine start_reduce_views(self, op, fields, stat, errmsg)
    class(transom_halo), intent(in) :: self
    integer, intent(in) :: op
    type(transom_view), intent(in) :: fields(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(run(self, step_start_reduce, op, fields), stat, errmsg)
  end subroutine

  pure subroutine append(fields, count, field)
    type(transom_view), intent(inout) :: fields(:)
    integer, intent(inout) :: count
    type(transom_view), intent(in) :: field
    count = count + 1
    fields(count) = field
  end subroutine

  integer(c_int) function run(halo, step, op, fields) result(status)
    class(transom_halo), intent(in) :: halo
    integer, intent(in) :: step, op
    type(transom_view), intent(in) :: fields(:)
    status = transom_f_halo_run(step, halo%handle, halo%cell_axes, halo%components_first, op, &
        fields, size(fields, kind=c_size_t))
  end function

  !> Completes the exchange or the reduction that was started.
  subroutine finish(self, stat, errmsg)
    class(transom_halo), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_halo_finish(self%handle), stat, errmsg)
  end subroutine

  !> The other ranks that this one exchanges with, ascending.
  function neighbours(self, stat, errmsg) result(ranks)
    class(transom_halo), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: ranks(:)
    type(c_ptr) :: address
    integer(c_int) :: count
    count = 0
    call report(transom_halo_neighbours(self%handle, address, count), stat, errmsg)
    ranks = listed(address, count)
  end function

  !> Not collective. A neighbour that goes on to another exchange fails with `transom_error_peer`.
  impure elemental subroutine destroy(self)
    class(transom_halo), intent(inout) :: self
    call transom_halo_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module transom_halos
