!> The names that the blocks of docs/fortran.md use without declaring them.
module manual_context
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env
  use mpi_f08
  use transom
  implicit none (type, external)
  public

  type, bind(c) :: particle
    real(c_double) :: x, y
  end type

  type(transom_area) :: area
  type(transom_engine) :: dma
  type(transom_buffer) :: inbox, counter
  type(transom_signal) :: arrived
  type(transom_halo) :: halo
  type(particle), allocatable, target :: p(:)
  type(c_ptr) :: stream, address
  real(real64), allocatable, target :: u(:, :, :), v(:, :, :), x(:), tile(:, :), columns(:, :)
  integer, allocatable :: owned(:), ghosts(:)
  integer :: n, peer
end module manual_context
