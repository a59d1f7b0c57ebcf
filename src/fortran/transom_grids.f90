!> The descriptions of grids and of the ranges of a mesh.
module transom_grids
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
  use transom_calls, only: flag, invalid
  use transom_library, only: grid_description, max_grid_axes
  implicit none (type, external)
  private
  public :: describe

  !> An array of 1 to 4 axes that is split into one block for each rank, as this rank sees it. Each
  !> list has an entry for each axis. All ranks give the same values, except for `interior`.
  type, public :: transom_grid
    !> The number of blocks. As in `MPI_Cart_create`, the last axis varies fastest.
    integer, allocatable :: ranks(:)
    !> The number of cells that this rank owns, which may be 0.
    integer, allocatable :: interior(:)
    !> The number of ghost layers on each side. They may reach past the neighbour's block.
    integer, allocatable :: width(:)
    !> Whether the axis wraps around. If it is not given, none does.
    logical, allocatable :: periodic(:)
    !> Whether to skip edges and corners, which a star-shaped stencil does not read.
    logical :: faces_only = .false.
    !> If given, the ghost layers on the upper side. `width` is then that of the lower.
    integer, allocatable :: width_above(:)
  contains
    procedure :: extents, coordinates
  end type

  !> Stands for `count` consecutive integers from `first` on, in place of a list of a mesh.
  type, bind(c), public :: transom_range
    integer(c_int64_t) :: first, count
  end type

contains

  !> The shape of a field, including its ghosts.
  pure function extents(self)
    class(transom_grid), intent(in) :: self
    integer :: extents(size(self%interior))
    extents = self%interior + 2 * self%width
    if (allocated(self%width_above)) extents = self%interior + self%width + self%width_above
  end function

  !> The position of the block that `rank` owns, from 1.
  pure function coordinates(self, rank)
    class(transom_grid), intent(in) :: self
    integer, intent(in) :: rank
    integer :: coordinates(size(self%ranks))
    integer :: axis, rest
    rest = rank
    do axis = size(self%ranks), 1, -1
      coordinates(axis) = 1 + modulo(rest, max(self%ranks(axis), 1))
      rest = rest / max(self%ranks(axis), 1)
    end do
  end function

  !> Fills the C interface's grid. The library checks the values, and fails on every rank.
  integer(c_int) function describe(grid, description) result(status)
    type(transom_grid), intent(in) :: grid
    type(grid_description), intent(out) :: description
    logical :: fits
    integer :: axes
    if (.not. (allocated(grid%ranks) .and. allocated(grid%interior) &
        .and. allocated(grid%width))) then
      status = invalid("a grid needs `ranks`, `interior` and `width`")
      return
    end if
    axes = size(grid%ranks)
    fits = axes >= 1 .and. axes <= max_grid_axes .and. size(grid%interior) == axes &
        .and. size(grid%width) == axes
    if (allocated(grid%periodic)) fits = fits .and. size(grid%periodic) == axes
    if (allocated(grid%width_above)) fits = fits .and. size(grid%width_above) == axes
    if (.not. fits) then
      status = invalid("a grid has 1 to 4 axes, and each of its lists needs an entry for each")
      return
    end if

    status = 0
    description%dimensions = axes
    description%ranks(:axes) = grid%ranks
    description%interior(:axes) = grid%interior
    description%width(:axes) = grid%width
    if (allocated(grid%periodic)) description%periodic(:axes) = merge(1, 0, grid%periodic)
    description%faces_only = flag(grid%faces_only)
    description%has_width_above = flag(allocated(grid%width_above))
    if (allocated(grid%width_above)) description%width_above(:axes) = grid%width_above
  end function
end module transom_grids
