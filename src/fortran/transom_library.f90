!> The structs and the calls of transom.h that Fortran uses directly. None of them takes a view.
module transom_library
  use, intrinsic :: iso_c_binding, only: c_double, c_funptr, c_int, c_int32_t, c_int64_t, &
      c_null_ptr, c_ptr, c_size_t
  implicit none (type, external)
  public

  integer, parameter :: max_axes = 8, max_grid_axes = 4

  !> What one rank holds of an area.
  type, bind(c) :: transom_statistics
    integer(c_size_t) :: bytes_in_use = 0    !< The size of the buffers and signals not yet freed.
    integer(c_size_t) :: peak_bytes = 0      !< The peak of `bytes_in_use`.
    integer(c_size_t) :: bytes_reserved = 0  !< The memory that the area holds, in use or not.
    integer(c_size_t) :: windows = 0         !< Its MPI windows, or a device area's blocks.
    integer(c_size_t) :: staging_bytes = 0   !< A device area's memory for staged copies.
    integer(c_size_t) :: heap_bytes = 0      !< The size of this rank's heap.
    integer(c_size_t) :: heap_free = 0       !< The bytes of it that are not in use.
    integer(c_int64_t), private :: reserved(5) = 0
  end type

  !> Names a heap's buffer to any rank of its area. It is plain data, which a put or a push sends.
  type, bind(c) :: transom_heap_handle
    integer(c_int64_t), private :: words(4) = 0
  end type

  type, bind(c) :: area_options
    integer(c_int32_t) :: route = 0, progress_thread = 0, check = 0, huge_pages = 0
    integer(c_size_t) :: heap_bytes = 0
    real(c_double) :: timeout = 0
    integer(c_int32_t) :: placement = 0, numa_node_count = 0
    type(c_ptr) :: numa_nodes = c_null_ptr
    integer(c_int64_t) :: reserved(8) = 0
  end type

  type, bind(c) :: device_area_options
    integer(c_int32_t) :: ordering = 0, cuda_aware_mpi = 0
    integer(c_size_t) :: staging_bytes = 0
    real(c_double) :: gate_timeout = 0
    integer(c_int64_t) :: reserved(8) = 0
  end type

  type, bind(c) :: grid_description
    integer(c_int32_t) :: dimensions = 0, ranks(max_grid_axes) = 0, periodic(max_grid_axes) = 0
    integer(c_int32_t) :: column_major = 1, faces_only = 0, has_width_above = 0
    integer(c_size_t), dimension(max_grid_axes) :: interior = 0, width = 0, width_above = 0
    integer(c_int64_t) :: reserved(4) = 0
  end type

  type, bind(c) :: halo_options
    integer(c_size_t) :: cell_bytes = 0
    integer(c_int64_t) :: reserved(7) = 0
  end type

  interface
    function library_version() bind(c, name="transom_version")
      import
      type(c_ptr) :: library_version
    end function

    function library_has_cuda() bind(c, name="transom_has_cuda")
      import
      integer(c_int) :: library_has_cuda
    end function

    subroutine library_set_interrupt(is_interrupted) bind(c, name="transom_set_interrupt")
      import
      type(c_funptr), value :: is_interrupted
    end subroutine

    function transom_type_size(element, size) bind(c)
      import
      integer(c_int), value :: element
      integer(c_size_t), intent(inout) :: size
      integer(c_int) :: transom_type_size
    end function

    function transom_area_create_fortran(comm, options, area) bind(c)
      import
      integer(c_int), value :: comm
      type(area_options), intent(in) :: options
      type(c_ptr), intent(inout) :: area
      integer(c_int) :: transom_area_create_fortran
    end function

    subroutine transom_area_destroy(area) bind(c)
      import
      type(c_ptr), value :: area
    end subroutine

    function transom_area_rank(area, rank) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int), intent(inout) :: rank
      integer(c_int) :: transom_area_rank
    end function

    function transom_area_size(area, size) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int), intent(inout) :: size
      integer(c_int) :: transom_area_size
    end function

    function transom_area_node_ranks(area, ranks, count) bind(c)
      import
      type(c_ptr), value :: area
      type(c_ptr), intent(inout) :: ranks
      integer(c_int), intent(inout) :: count
      integer(c_int) :: transom_area_node_ranks
    end function

    function transom_area_route(area, rank, route) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int), value :: rank
      integer(c_int), intent(inout) :: route
      integer(c_int) :: transom_area_route
    end function

    function transom_area_statistics(area, statistics) bind(c)
      import
      type(c_ptr), value :: area
      type(transom_statistics), intent(inout) :: statistics
      integer(c_int) :: transom_area_statistics
    end function

    function transom_area_trim(area) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int) :: transom_area_trim
    end function

    function transom_area_close(area) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int) :: transom_area_close
    end function

    subroutine transom_buffer_destroy(buffer) bind(c)
      import
      type(c_ptr), value :: buffer
    end subroutine

    function transom_buffer_data(buffer, data) bind(c)
      import
      type(c_ptr), value :: buffer
      type(c_ptr), intent(inout) :: data
      integer(c_int) :: transom_buffer_data
    end function

    function transom_buffer_span(buffer, rank, data) bind(c)
      import
      type(c_ptr), value :: buffer
      integer(c_int), value :: rank
      type(c_ptr), intent(inout) :: data
      integer(c_int) :: transom_buffer_span
    end function

    function transom_heap_open(area, handle, element, rank, buffer) bind(c)
      import
      type(c_ptr), value :: area
      type(transom_heap_handle), intent(in) :: handle
      integer(c_int), value :: element
      integer(c_int), intent(inout) :: rank
      type(c_ptr), intent(inout) :: buffer
      integer(c_int) :: transom_heap_open
    end function

    function transom_signals_create(area, count, signals) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: signals(*)
      integer(c_int) :: transom_signals_create
    end function

    subroutine transom_signal_destroy(signal) bind(c)
      import
      type(c_ptr), value :: signal
    end subroutine

    subroutine transom_array_destroy(array) bind(c)
      import
      type(c_ptr), value :: array
    end subroutine

    function transom_array_local(array, view, data) bind(c)
      import
      type(c_ptr), value :: array, view
      type(c_ptr), intent(inout) :: data
      integer(c_int) :: transom_array_local
    end function

    function transom_array_ranks(array, ranks) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int), intent(inout) :: ranks(*)
      integer(c_int) :: transom_array_ranks
    end function

    function transom_array_block(array, rank, start, extent) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int), value :: rank
      integer(c_size_t), intent(inout) :: start(*), extent(*)
      integer(c_int) :: transom_array_block
    end function

    function transom_engine_create(area, engine) bind(c)
      import
      type(c_ptr), value :: area
      type(c_ptr), intent(inout) :: engine
      integer(c_int) :: transom_engine_create
    end function

    subroutine transom_engine_destroy(engine) bind(c)
      import
      type(c_ptr), value :: engine
    end subroutine

    function transom_notify(engine, rank, signal) bind(c)
      import
      type(c_ptr), value :: engine, signal
      integer(c_int), value :: rank
      integer(c_int) :: transom_notify
    end function

    function transom_wait(engine, signal, count) bind(c)
      import
      type(c_ptr), value :: engine, signal
      integer(c_int64_t), value :: count
      integer(c_int) :: transom_wait
    end function

    function transom_test(engine, signal, count, has_arrived) bind(c)
      import
      type(c_ptr), value :: engine, signal
      integer(c_int64_t), value :: count
      integer(c_int), intent(inout) :: has_arrived
      integer(c_int) :: transom_test
    end function

    function transom_flush(engine) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int) :: transom_flush
    end function

    function transom_flush_rank(engine, rank) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int), value :: rank
      integer(c_int) :: transom_flush_rank
    end function

    function transom_fence(engine) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int) :: transom_fence
    end function

    function transom_progress(engine) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int) :: transom_progress
    end function

    function transom_request_test(request, is_complete) bind(c)
      import
      integer(c_int64_t), intent(in) :: request(3)
      integer(c_int), intent(inout) :: is_complete
      integer(c_int) :: transom_request_test
    end function

    function transom_request_wait(request) bind(c)
      import
      integer(c_int64_t), intent(in) :: request(3)
      integer(c_int) :: transom_request_wait
    end function

    function transom_request_wait_source(request) bind(c)
      import
      integer(c_int64_t), intent(in) :: request(3)
      integer(c_int) :: transom_request_wait_source
    end function

    function transom_mailbox_create(engine, element, mailbox) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int), value :: element
      type(c_ptr), intent(inout) :: mailbox
      integer(c_int) :: transom_mailbox_create
    end function

    subroutine transom_mailbox_destroy(mailbox) bind(c)
      import
      type(c_ptr), value :: mailbox
    end subroutine

    function transom_mailbox_exchange(mailbox, handler, context) bind(c)
      import
      type(c_ptr), value :: mailbox, context
      type(c_funptr), value :: handler
      integer(c_int) :: transom_mailbox_exchange
    end function

    function transom_halo_create(engine, grids, count, options, halo) bind(c)
      import
      type(c_ptr), value :: engine
      type(grid_description), intent(in) :: grids(*)
      integer(c_size_t), value :: count
      type(halo_options), intent(in) :: options
      type(c_ptr), intent(inout) :: halo
      integer(c_int) :: transom_halo_create
    end function

    subroutine transom_halo_destroy(halo) bind(c)
      import
      type(c_ptr), value :: halo
    end subroutine

    function transom_halo_finish(halo) bind(c)
      import
      type(c_ptr), value :: halo
      integer(c_int) :: transom_halo_finish
    end function

    function transom_halo_neighbours(halo, ranks, count) bind(c)
      import
      type(c_ptr), value :: halo
      type(c_ptr), intent(inout) :: ranks
      integer(c_int), intent(inout) :: count
      integer(c_int) :: transom_halo_neighbours
    end function

    subroutine transom_redistribution_destroy(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end subroutine

    function transom_redistribution_finish(plan) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int) :: transom_redistribution_finish
    end function

    function transom_use_nearest_device(area, device) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int), intent(inout) :: device
      integer(c_int) :: transom_use_nearest_device
    end function

    function transom_device_area_create(host, options, area) bind(c)
      import
      type(c_ptr), value :: host
      type(device_area_options), intent(in) :: options
      type(c_ptr), intent(inout) :: area
      integer(c_int) :: transom_device_area_create
    end function

    function transom_area_device(area, device) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int), intent(inout) :: device
      integer(c_int) :: transom_area_device
    end function

    function transom_stream_engine_create(area, stream, engine) bind(c)
      import
      type(c_ptr), value :: area, stream
      type(c_ptr), intent(inout) :: engine
      integer(c_int) :: transom_stream_engine_create
    end function

    function transom_synchronize(engine) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int) :: transom_synchronize
    end function

    function transom_stream_record(engine, request) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int64_t), intent(inout) :: request(3)
      integer(c_int) :: transom_stream_record
    end function

    function transom_stream_precede(engine, follower) bind(c)
      import
      type(c_ptr), value :: engine, follower
      integer(c_int) :: transom_stream_precede
    end function
  end interface
end module transom_library
