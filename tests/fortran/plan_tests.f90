!> Halos and redistributions.
module plan_tests
  use support
  implicit none (type, external)
  private
  public :: test_plans

  !> The cells of a block. The blocks lie along the second axis, and both axes are periodic.
  integer, parameter :: nx = 4, ny = 3

contains

  subroutine test_plans()
    call grids_fill_ghosts()
    call started_exchanges_use_the_arrays_themselves()
    call staggered_grids_have_a_field_each()
    call reductions_add_ghosts_back()
    call meshes_have_places_from_one()
    call redistributions_transpose()
  end subroutine

  type(transom_grid) function ring()
    ring = transom_grid(ranks=[1, ranks], interior=[nx, ny], width=[1, 1], &
        periodic=[.true., .true.])
  end function

  !> A field whose cells hold their global numbers, with ghosts that are filled or 0.
  function field(is_filled) result(u)
    logical, intent(in) :: is_filled
    integer :: u(0:nx + 1, 0:ny + 1), i, j
    do concurrent (i = 0:nx + 1, j = 0:ny + 1)
      u(i, j) = 1 + modulo(i - 1, nx) + nx * modulo(ny * me + j - 1, ny * ranks)
    end do
    if (is_filled) return
    u(::nx + 1, :) = 0
    u(:, ::ny + 1) = 0
  end function

  subroutine grids_fill_ghosts()
    type(transom_halo) :: halo
    type(transom_grid) :: grid
    type(transom_view) :: views(20)
    type(particle) :: p(0:nx + 1, 0:ny + 1), q(0:nx + 1, 0:ny + 1)
    integer :: u(0:nx + 1, 0:ny + 1), flat(size(u)), i
    integer, target :: levels(nx + 2, ny + 2, 20), first(2, nx + 2, ny + 2)
    grid = ring()
    call check(all(grid%extents() == shape(u)), "a grid's extents")
    call check(all(grid%coordinates(me) == [1, me + 1]), "a grid's coordinates")
    call halo%create(dma, grid, cell_bytes=256)
    call check(size(halo%neighbours()) == min(ranks - 1, 2), "the number of neighbours")
    if (ranks > 1) call check(any(halo%neighbours() == left), "a neighbour")

    u = field(.false.)
    flat = reshape(u, shape(flat))
    p%id = u
    q%hops = u
    q%id = 9
    do i = 1, 20
      levels(:, :, i) = i * u
      views(i) = transom_view_of(levels(:, :, i))
    end do
    call halo%exchange(u, flat, levels(:, :, :2), p, q%hops)
    call check(all(u == field(.true.)), "a field")
    call check(all(flat == reshape(u, shape(flat))), "a flat field")
    call check(all(levels(:, :, 2) == 2 * u) .and. levels(1, 1, 3) == 0, "levels")
    call check(all(p%id == u), "a field of a derived type")
    call check(all(q%hops == u .and. q%id == 9), "a field of components")
    call halo%exchange_views(views)
    call check(all(levels(:, :, 20) == 20 * u), "a long list of fields")

    call halo%exchange(u(:, 1:), stat=stat, errmsg=errmsg)
    call check_error("has 6x4 elements, but the halo's fields have 6x5 cells")
    call halo%exchange(views, stat=stat, errmsg=errmsg)
    call check_error("`_views`")

    grid%faces_only = .true.
    call halo%create(dma, grid, components_first=.true.)
    u = field(.false.)
    first(1, :, :) = u
    first(2, :, :) = -u
    call halo%exchange(first, u)
    call check(all(u(1:nx, 0) > 0) .and. u(0, 0) == 0, "faces without corners")
    call check(all(first(1, :, :) == u .and. first(2, :, :) == -u), "leading components")

    call halo%create(dma, transom_grid(ranks=[ranks], interior=[2, 2], width=[1]), stat=stat, &
        errmsg=errmsg)
    call check_error("an entry for each")
    if (me == 0) grid%width = [1]
    call halo%create(dma, grid, stat=stat, errmsg=errmsg)
    call check(stat == merge(transom_error_invalid_argument, transom_error_peer, me == 0), &
        "one rank's short list fails on all")
    call halo%finish(stat, errmsg)
    call check_error("a halo that was never created")
  end subroutine

  !> The ghosts arrive after `start` has returned, so a copy would not get them.
  subroutine started_exchanges_use_the_arrays_themselves()
    type :: state
      real(real64), allocatable :: u(:, :, :)
    end type
    type(transom_halo) :: halo
    type(transom_view) :: view
    type(state), allocatable, target :: s
    type(particle), target :: p(nx + 2, ny + 2), q(2, nx + 2, ny + 2)
    integer, target :: u(0:nx + 1, 0:ny + 1), full(nx + 2, ny + 2)
    character(2), target :: letters(nx + 2, ny + 2)
    complex, target :: z(nx + 2, ny + 2)
    logical, target :: mask(nx + 2, ny + 2)
    call halo%create(dma, ring())
    allocate (s)
    allocate (s%u(3, nx + 2, ny + 2), source=-1.0_real64)
    full = field(.true.)
    u = field(.false.)
    s%u(2, :, ny + 2:1:-1) = u
    p%hops = u
    q(2, :, :)%id = u
    letters = "a" // achar(u)
    z = u
    mask = u > 0
    view = transom_view_of_components(p, p(1, 1)%hops)
    call halo%start(u(0:, :), s%u(2, :, ny + 2:1:-1), view, q(2, :, :), letters, z, mask)
    call halo%finish()
    call check(all(u == full), "a full section")
    call check(all(nint(s%u(2, :, ny + 2:1:-1)) == full), "a section")
    call check(all(nint(s%u(::2, :, :)) == -1), "the gaps of a section")
    call check(all(p%hops == full), "a view of components")
    call check(all(q(2, :, :)%id == full .and. q(1, :, :)%id == 0), "a section of a derived type")
    call check(all(letters == "a" // achar(full)), "characters")
    call check(all(nint(real(z)) == full) .and. all(mask), "complex and logical fields")

    ! Ranks compare their types, so both ways of describing an array must agree.
    if (me == 0) then
      call halo%start(u(0:, :), s%u(2, :, :), p, letters, z, mask)
      call halo%finish()
    else
      call halo%exchange(u, s%u(2, :, :), p, letters, z, mask)
    end if

    u = field(.false.)
    call start_argument(u(:, :))
    call halo%finish()
    call check(all(u == full), "an assumed-shape argument")

    p%id = field(.false.)
    call halo%start(p%id, stat=stat, errmsg=errmsg)
    if (stat /= 0) then
      call check_error("transom_view_of_components(p, p(1)%x)")
      call halo%start_views([transom_view_of_components(p, p(1, 1)%id)])
    end if
    call halo%finish()
    call check(all(p%id == full), "components work, or are refused")

    u = field(.false.)
    call halo%start(u)
    call halo%finish()
    call check(all(u == full), "a whole array from 0")
    call halo%destroy()
  contains
    subroutine start_argument(a)
      integer, intent(inout), asynchronous :: a(0:, :)
      call halo%start(a)
    end subroutine
  end subroutine

  subroutine staggered_grids_have_a_field_each()
    type(transom_halo) :: halo
    type(transom_grid) :: grids(2)
    integer :: centres(0:3), faces(5)
    grids(1) = transom_grid(ranks=[ranks], interior=[2], width=[1])
    grids(2) = transom_grid(ranks=[ranks], interior=[3], width=[0], periodic=[.true.], &
        width_above=[2])
    call check(all(grids(2)%extents() == 5), "the extents with two widths")
    call halo%create(dma, grids)
    centres = [-1, pattern(me, 2), -1]
    faces = [pattern(me, 3), 0, 0]
    call halo%exchange(centres, faces)
    call check(centres(0) == merge(-1, 1000000 * left + 2, me == 0), "a wall, or a neighbour")
    call check(all(faces(4:) == pattern(right, 2)), "the upper ghosts of the second grid")
    call halo%destroy()
  end subroutine

  subroutine reductions_add_ghosts_back()
    type(transom_halo) :: halo
    integer, target :: u(0:nx + 1, 0:ny + 1)
    call halo%create(dma, ring())
    u = 1
    call halo%reduce(transom_sum, u)
    call check(u(1, 1) == 4 .and. u(2, 1) == 2 .and. u(2, 2) == 1 .and. u(0, 0) == 1, "a sum")
    u(2, 0) = 100 + me
    call halo%start_reduce(transom_max, u)
    call halo%finish()
    call check(u(2, ny) == 100 + right .and. u(1, 1) == 4, "a maximum")
    call halo%destroy()
  end subroutine

  subroutine meshes_have_places_from_one()
    type(transom_halo) :: halo
    integer :: u(5), scattered(2, 7), ghosts(2, 2)
    ghosts(1, :) = 3 * [right, left] + [1, 3]
    call halo%create_mesh(dma, owned=transom_range(3 * me + 1, 3), ghosts=ghosts(1, :))
    u = [pattern(me, 3), 0, 0]
    call halo%exchange(u)
    call check(all(u(4:) == 1000000 * [right, left] + [1, 3]), "ghosts after the owned cells")

    call halo%create_mesh(dma, owned=3_int64 * me + [1, 2, 3], ghosts=ghosts(1, :), &
        owned_at=[6, 4, 3], ghosts_at=transom_range(1, 2), cells=7, components_first=.true.)
    scattered = 0
    scattered(2, [6, 4, 3]) = pattern(me, 3)
    call halo%exchange(scattered)
    call check(all(scattered(2, :2) == u(4:)) .and. all(scattered(1, :) == 0), "given places")

    call halo%create_mesh(dma, owned=[me], ghosts=[4711], stat=stat, errmsg=errmsg)
    call check_error("4711")
  end subroutine

  subroutine redistributions_transpose()
    type(transom_redistribution) :: plan
    integer :: whole(2 * ranks, 3 * ranks), expected(2, 3 * ranks)
    integer, target :: columns(2 * ranks, 3), rows(2, 3 * ranks), flat(6 * ranks)
    integer, target :: turned(3 * ranks, 2), pairs(2, 2, 3 * ranks), sources(2, 2 * ranks, 3)
    whole = reshape(pattern(0, size(whole)), shape(whole))
    columns = whole(:, 3 * me + 1:3 * me + 3)
    expected = whole(2 * me + 1:2 * me + 2, :)
    call plan%create(dma, want_start=[2 * me + 1, 1], want_extent=shape(rows), &
        have_start=[1, 3 * me + 1], have_extent=shape(columns))
    call plan%run(rows, columns)
    call check(all(rows == expected), "rows from columns")
    call plan%start(flat, columns)
    call plan%finish()
    call check(all(flat == reshape(expected, shape(flat))), "a flat destination")
    call plan%run(rows, -reshape(columns, shape(flat)))
    call check(all(rows == -expected), "a flat expression as the source")
    call plan%run_views(transom_permute(transom_view_of(turned), [2, 1]), transom_view_of(columns))
    call check(all(turned == transpose(expected)), "permuted axes")
    call plan%run(rows, columns(:, :2), stat, errmsg)
    call check_error("x2 elements, but its box has ")

    call plan%create(dma, [2 * me + 1, 1], shape(rows), [1, 3 * me + 1], shape(columns), &
        components_first=.true.)
    sources(1, :, :) = columns
    sources(2, :, :) = -columns
    call plan%run(pairs, sources)
    call check(all(pairs(1, :, :) == expected .and. pairs(2, :, :) == -expected), "components")

    call plan%create(dma, [17, 42], [1, 1], [1, me + 1], [1, 1], stat=stat, errmsg=errmsg)
    call check_error("17, 42")
    call plan%destroy()
  end subroutine
end module plan_tests
