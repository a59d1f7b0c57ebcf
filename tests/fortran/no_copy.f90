!> The C library must be given the address of the user's own array, and no request may wait, unless
!> the compiler has made a copy. Then the request must be done with it. At the end, MPICH must be
!> made to wait for the library's threads.
program no_copy
  use, intrinsic :: iso_c_binding
  use support
  implicit none (type, external)
  interface
    type(c_ptr) function spied_address() bind(c)
      import
    end function

    integer(c_int) function spied_waits() bind(c)
      import
    end function

    integer(c_int) function spied_is_ready_to_finalize() bind(c)
      import
    end function
  end interface
  type :: state
    integer, allocatable :: u(:, :, :, :)
  end type
  type(state), target :: s
  type(particle), target :: p(4)
  type(transom_buffer) :: inbox
  type(transom_halo) :: halo
  integer, pointer :: row(:)
  integer, target :: whole(4)
  integer, allocatable, target :: from_zero(:)
  integer :: waits

  call MPI_Init()
  me = 0
  call area%create(MPI_COMM_SELF)
  call dma%create(area)
  call area%allocate(inbox, 4, 0)
  call halo%create(dma, transom_grid(ranks=[1], interior=[2], width=[1], periodic=[.true.]))
  allocate (s%u(0:2, 0:3, 2, 2), source=1)
  whole = 1

  call dma%put(inbox%on(0), whole)
  call expect(c_loc(whole), "a whole array")
  call dma%put(inbox%on(0), s%u(2, 3:0:-1, 1, 2))
  call expect(c_loc(s%u(2, 3, 1, 2)), "a reversed row")
  call dma%get(s%u(1, 2, :, :), inbox%on(0))
  call expect(c_loc(s%u(1, 2, 1, 1)), "a strided plane")
  row => s%u(1, :, 2, 2)
  call dma%get(row, inbox%on(0))
  call expect(c_loc(s%u(1, 0, 2, 2)), "a pointer to a section")
  allocate (from_zero(0:3), source=1)
  call dma%get(from_zero(0:), inbox%on(0))
  call expect(c_loc(from_zero), "an array from 0 with a named bound")
  call dma%get(from_zero, inbox%on(0))
  call expect(c_loc(from_zero), "a whole array from 0")
  call pass_on(s%u(0, :, 1, 1))
  call expect(c_loc(s%u), "an assumed-shape argument")
  call dma%put_view(inbox%on(0), transom_view_of_components(p, p(1)%hops))
  call expect(c_loc(p(1)%hops), "a view of components")
  call halo%exchange(whole, s%u(2, :, 2, 1))
  call expect(c_loc(s%u(2, 0, 2, 1)), "a field")

  call dma%put(inbox%on(0), p%id)
  call check(spied_waits() == merge(0, 1, c_associated(spied_address(), c_loc(p(1)%id))), &
      "a put waits exactly if the compiler has copied its components")
  waits = spied_waits()
  call dma%put_value(inbox%on(0), 2 * whole)
  call check(spied_waits() == waits + 1, "a put of an expression waits")
  call MPI_Finalize()
  if (spied_is_ready_to_finalize() == 0) error stop "MPICH has finalized beside Transom's threads"

contains

  subroutine expect(address, what)
    type(c_ptr), intent(in) :: address
    character(*), intent(in) :: what
    call check(c_associated(spied_address(), address), what // " is not copied")
    call check(spied_waits() == 0, what // " needs no wait")
  end subroutine

  subroutine pass_on(a)
    integer, intent(inout), asynchronous :: a(0:)
    call dma%put(inbox%on(0), a)
  end subroutine
end program no_copy
