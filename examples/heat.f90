! Heat diffuses in a periodic box. The cells that need no ghosts are updated while the halo is on
! its way. A product of sines keeps its shape, and decays by a known factor in each step.
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use transom
  implicit none
  integer, parameter :: n = 24  ! cells along each axis, on each rank
  integer, parameter :: steps = 50
  real(real64), parameter :: rate = 0.125_real64, pi = acos(-1.0_real64)
  type(transom_area) :: area
  type(transom_engine) :: dma
  type(transom_grid) :: grid
  type(transom_halo) :: halo
  real(real64), asynchronous :: u(0:n + 1, 0:n + 1, 0:n + 1)
  real(real64) :: next(n, n, n), initial(n, n, n), wave(n, 3), decay
  integer :: blocks(3) = 0, place(3), step, i, j, k
  logical :: is_right

  call MPI_Init()
  call area%create(MPI_COMM_WORLD)
  call dma%create(area)
  call MPI_Dims_create(area%size(), 3, blocks)
  grid = transom_grid(ranks=blocks, interior=[n, n, n], width=[1, 1, 1], &
      periodic=[.true., .true., .true.], faces_only=.true.)
  call halo%create(dma, grid)

  place = grid%coordinates(area%rank())
  do concurrent (i = 1:n, k = 1:3)
    wave(i, k) = sin(2 * pi * (n * (place(k) - 1) + i) / (n * blocks(k)))
  end do
  do concurrent (i = 1:n, j = 1:n, k = 1:n)
    initial(i, j, k) = wave(i, 1) * wave(j, 2) * wave(k, 3)
  end do
  u = 0
  u(1:n, 1:n, 1:n) = initial

  do step = 1, steps
    call halo%start(u)
    call diffuse([2, 2, 2], [n - 1, n - 1, n - 1])
    call halo%finish()
    do i = 1, n, n - 1  ! the two faces across each axis
      call diffuse([1, 1, i], [n, n, i])
      call diffuse([1, i, 2], [n, i, n - 1])
      call diffuse([i, 2, 2], [i, n - 1, n - 1])
    end do
    u(1:n, 1:n, 1:n) = next
  end do

  decay = 1 - sum(2 * rate * (1 - cos(2 * pi / (n * blocks))))
  is_right = sum(abs(u(1:n, 1:n, 1:n) - initial * decay**steps)) < 1e-9_real64
  print "(a, i0, 2a)", "heat on rank ", area%rank(), ": ", merge("right", "WRONG", is_right)
  call halo%destroy()
  call dma%destroy()
  call area%destroy()
  call MPI_Finalize()
  if (.not. is_right) error stop

contains

  subroutine diffuse(first, last)
    integer, intent(in) :: first(3), last(3)
    integer :: i, j, k
    do concurrent (k = first(3):last(3), j = first(2):last(2), i = first(1):last(1))
      next(i, j, k) = u(i, j, k) + rate * (u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) &
          + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1) - 6 * u(i, j, k))
    end do
  end subroutine
end program heat
