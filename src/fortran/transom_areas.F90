#include "mold.inc"

!> Areas, which say where memory lives.
module transom_areas
  use, intrinsic :: iso_c_binding, only: c_int, c_loc, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use mpi_f08, only: MPI_Comm, MPI_COMM_NULL
  use transom_buffers, only: transom_buffer, transom_signal
  use transom_calls, only: c_name, flag, listed, report, report_collective
  use transom_constants, only: transom_first_touch, transom_ordering_default, &
      transom_route_default
  use transom_descriptors, only: mend
  use transom_library
  use transom_shim
  use transom_views, only: transom_view_of, view_of_mold
  implicit none (type, external)
  private

  !> The options of a host area. One that is not given is left to its environment variable.
  type, public :: transom_area_options
    integer :: route = transom_route_default   !< How ranks on other nodes are reached.
    logical, allocatable :: progress_thread    !< Whether a thread processes other ranks' requests.
    logical, allocatable :: check              !< Whether the checked mode is on.
    logical :: huge_pages = .false.            !< Whether to ask for transparent huge pages.
    integer(int64) :: heap_bytes = 0           !< What this rank reserves for `heap_allocate`.
    real(real64) :: timeout = 0                !< In seconds. Infinity means none.
    integer :: placement = transom_first_touch !< On which NUMA nodes the pages lie.
    integer, allocatable :: numa_nodes(:)      !< The nodes that the placement names.
  end type

  !> The options of a device area.
  type, public :: transom_device_area_options
    integer :: ordering = transom_ordering_default !< How staged copies are ordered with a stream.
    logical :: cuda_aware_mpi = .false.            !< Whether MPI is given device pointers.
    integer(int64) :: staging_bytes = 0            !< The most for a staging ring. 0 means 4 MiB.
    real(real64) :: gate_timeout = 0               !< In seconds. 0 means none.
  end type

  !> The memory that the ranks of a communicator share, on the host or on their GPUs.
  type, public :: transom_area
    !> The object of the C interface, for programs in both languages.
    type(c_ptr) :: handle = c_null_ptr
  contains
    !> Makes a host area on a communicator of either kind, or a device area on the ranks of a host
    !> area, with each rank's current device. Collective.
    generic :: create => create_on_comm, create_on_integer, create_on_device
    !> Allocates one signal, or one for each element of a list. Collective.
    generic :: signal => one_signal, signals
    procedure, private :: create_on_comm, create_on_integer, create_on_device, one_signal
    procedure :: allocate, expose, signals, heap_allocate, heap_open
    procedure :: rank => own_rank, size => rank_count, trim => trim_area, close => close_area
    procedure :: comm, node_ranks, route, statistics, use_nearest_device, device, destroy
  end type

contains

  subroutine create_on_comm(self, comm, options, stat, errmsg)
    class(transom_area), intent(inout) :: self
    type(MPI_Comm), intent(in) :: comm
    type(transom_area_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%create(comm%MPI_VAL, options, stat, errmsg)
  end subroutine

  subroutine create_on_integer(self, comm, options, stat, errmsg)
    class(transom_area), intent(inout) :: self
    integer, intent(in) :: comm
    type(transom_area_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(area_options) :: given
    integer(c_int), allocatable, target :: nodes(:)
    if (present(options)) then
      given%route = options%route
      if (allocated(options%progress_thread)) then
        given%progress_thread = 1 + flag(options%progress_thread)
      end if
      if (allocated(options%check)) given%check = 1 + flag(options%check)
      given%huge_pages = flag(options%huge_pages)
      given%heap_bytes = options%heap_bytes
      given%timeout = options%timeout
      given%placement = options%placement
      if (allocated(options%numa_nodes)) given%numa_node_count = size(options%numa_nodes)
      if (given%numa_node_count > 0) then
        allocate (nodes, source=options%numa_nodes)
        given%numa_nodes = c_loc(nodes)
      end if
    end if
    call self%destroy()
    call report(transom_area_create_fortran(comm, given, self%handle), stat, errmsg)
  end subroutine

  subroutine create_on_device(self, host, options, stat, errmsg)
    class(transom_area), intent(inout) :: self
    type(transom_area), intent(in) :: host
    type(transom_device_area_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(device_area_options) :: given
    if (present(options)) then
      given = device_area_options(options%ordering, flag(options%cuda_aware_mpi), &
          options%staging_bytes, options%gate_timeout)
    end if
    call self%destroy()
    call report(transom_device_area_create(host%handle, given, self%handle), stat, errmsg)
  end subroutine

  !> Allocates a zeroed array of elements like `mold`. Other ranks may ask for other shapes.
  !> Collective. `name` is for error messages, and `alignment` is a power of two.
  subroutine allocate(self, buffer, shape, mold, name, alignment, stat, errmsg)
    class(transom_area), intent(in) :: self
    type(transom_buffer), intent(inout) :: buffer
    type(*), intent(in) :: shape(..)
    MOLD, intent(in) :: mold(..)
    class(*), intent(in), optional :: name
    integer, intent(in), optional :: alignment
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call buffer%destroy()
    status = mend(shape)
    if (status == 0) status = transom_f_allocate(self%handle, shape, view_of_mold(mold), &
        c_name(name), alignment, buffer%handle)
    if (status == 0) buffer%rank = self%rank()
    call report_collective(status, stat, errmsg, area=self%handle)
  end subroutine

  !> Makes your own contiguous array a buffer. The array must outlive the buffer. Collective.
  subroutine expose(self, buffer, array, name, stat, errmsg)
    class(transom_area), intent(in) :: self
    type(transom_buffer), intent(inout) :: buffer
    type(*), intent(inout), asynchronous, target :: array(..)
    class(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call buffer%destroy()
    status = transom_f_expose(self%handle, transom_view_of(array), c_name(name), buffer%handle)
    if (status == 0) buffer%rank = self%rank()
    call report_collective(status, stat, errmsg, area=self%handle)
  end subroutine

  subroutine one_signal(self, signal, stat, errmsg)
    class(transom_area), intent(in) :: self
    type(transom_signal), intent(inout) :: signal
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(transom_signal) :: list(1)
    call signal%destroy()
    call self%signals(list, stat, errmsg)
    signal = list(1)
  end subroutine

  !> Allocates a signal for each element of `list`. Collective.
  subroutine signals(self, list, stat, errmsg)
    class(transom_area), intent(in) :: self
    type(transom_signal), intent(inout) :: list(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handles(size(list))
    call list%destroy()
    handles = c_null_ptr
    call report(transom_signals_create(self%handle, size(list, kind=c_size_t), handles), stat, &
        errmsg)
    list%handle = handles
  end subroutine

  !> Allocates `count` zeroed elements from this rank's heap. Not collective. The buffer must
  !> outlive other ranks' requests on it, which they make by opening `handle`.
  subroutine heap_allocate(self, buffer, count, mold, handle, name, alignment, stat, errmsg)
    class(transom_area), intent(in) :: self
    type(transom_buffer), intent(inout) :: buffer
    type(*), intent(in) :: count(..)
    MOLD, intent(in) :: mold(..)
    type(transom_heap_handle), intent(out), optional :: handle
    class(*), intent(in), optional :: name
    integer, intent(in), optional :: alignment
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call buffer%destroy()
    status = mend(count)
    if (status == 0) status = transom_f_heap_allocate(self%handle, count, view_of_mold(mold), &
        c_name(name), alignment, handle, buffer%handle)
    if (status == 0) buffer%rank = self%rank()
    buffer%is_on_heap = status == 0
    call report(status, stat, errmsg)
  end subroutine

  !> A buffer that stands for the one that `handle` names, whose part is on `buffer%rank`.
  !> Destroying it frees nothing on that rank. Does not communicate.
  subroutine heap_open(self, buffer, handle, mold, stat, errmsg)
    class(transom_area), intent(in) :: self
    type(transom_buffer), intent(inout) :: buffer
    type(transom_heap_handle), intent(in) :: handle
    MOLD, intent(in) :: mold(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status, element
    call buffer%destroy()
    status = transom_f_type_in(view_of_mold(mold), element)
    if (status == 0) then
      status = transom_heap_open(self%handle, handle, element, buffer%rank, buffer%handle)
    end if
    call report(status, stat, errmsg)
  end subroutine

  !> This process's rank in the communicator, from 0.
  integer function own_rank(self, stat, errmsg) result(number)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    number = -1
    call report(transom_area_rank(self%handle, number), stat, errmsg)
  end function

  !> The number of ranks.
  integer function rank_count(self, stat, errmsg) result(number)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    number = 0
    call report(transom_area_size(self%handle, number), stat, errmsg)
  end function

  !> A communicator of the area's ranks, for your own MPI calls. Do not free it.
  type(MPI_Comm) function comm(self, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    comm = MPI_COMM_NULL
    call report(transom_f_area_comm(self%handle, comm%MPI_VAL), stat, errmsg)
  end function

  !> The ranks on this node, ascending.
  function node_ranks(self, stat, errmsg) result(ranks)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: ranks(:)
    type(c_ptr) :: address
    integer(c_int) :: count
    count = 0
    call report(transom_area_node_ranks(self%handle, address, count), stat, errmsg)
    ranks = listed(address, count)
  end function

  !> How copies reach the allocated buffers of `rank`, such as `transom_route_shared`.
  integer function route(self, rank, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(in) :: rank
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    route = transom_route_default
    call report(transom_area_route(self%handle, rank, route), stat, errmsg)
  end function

  !> This rank's figures.
  type(transom_statistics) function statistics(self, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_area_statistics(self%handle, statistics), stat, errmsg)
  end function

  !> Makes the GPU nearest to this rank the current device. Collective.
  subroutine use_nearest_device(self, device, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: number
    number = -1
    call report(transom_use_nearest_device(self%handle, number), stat, errmsg)
    if (present(device)) device = number
  end subroutine

  !> CUDA's number for the GPU of a device area.
  integer function device(self, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    device = -1
    call report(transom_area_device(self%handle, device), stat, errmsg)
  end function

  !> Frees the windows in which no rank has a buffer. Collective.
  subroutine trim_area(self, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_area_trim(self%handle), stat, errmsg)
  end subroutine

  !> Completes all requests and frees every window now. Collective, and optional. This rank's part
  !> of each buffer stays valid until the buffer is destroyed.
  subroutine close_area(self, stat, errmsg)
    class(transom_area), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_area_close(self%handle), stat, errmsg)
  end subroutine

  !> Not collective. The area lives on as long as any of its objects.
  impure elemental subroutine destroy(self)
    class(transom_area), intent(inout) :: self
    call transom_area_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module transom_areas
