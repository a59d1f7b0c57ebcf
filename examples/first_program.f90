program first_program
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use transom
  implicit none
  type(transom_area) :: area
  type(transom_engine) :: dma
  type(transom_buffer) :: inbox
  real(real64), asynchronous :: message(1024)
  real(real64), pointer :: got(:)

  call MPI_Init()
  call area%create(MPI_COMM_WORLD)
  call area%allocate(inbox, 1024, mold=message)
  call inbox%span(got)

  message = area%rank()
  call dma%create(area)
  call dma%put(inbox%on(modulo(area%rank() + 1, area%size())), message)
  call dma%fence()

  print "(a, i0, a, i0)", "rank ", area%rank(), " got ", nint(got(1))
  if (any(nint(got) /= modulo(area%rank() - 1, area%size()))) error stop "WRONG"
  call dma%destroy()
  call inbox%destroy()
  call area%destroy()
  call MPI_Finalize()
end program first_program
