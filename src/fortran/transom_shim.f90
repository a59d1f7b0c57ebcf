!> The functions in shim/, apart from those that transom_descriptors and transom_views declare.
module transom_shim
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_int, c_int64_t, c_ptr, c_size_t
  use transom_library, only: halo_options, max_grid_axes, transom_heap_handle
  implicit none (type, external)
  public

  !> Some elements of an array: of your own, of any rank's part of a buffer, or of a distributed
  !> array. It owns nothing, and is valid as long as that array. If the function that made it was
  !> given a wrong argument, the call that uses it fails with that function's message.
  type, bind(c) :: transom_view
    integer(c_int64_t), private :: words(56) = 0
  end type

  type, bind(c) :: box_extents
    integer(c_int) :: axes = 0
    integer(c_size_t) :: want(max_grid_axes) = 0, have(max_grid_axes) = 0
  end type

  enum, bind(c)
    enumerator :: call_put = 0, call_get, call_accumulate, call_copy
    enumerator :: step_exchange = 0, step_start, step_reduce, step_start_reduce
  end enum

  interface
    function transom_f_invalid(message) bind(c)
      import
      character(kind=c_char), intent(in) :: message(*)
      integer(c_int) :: transom_f_invalid
    end function

    subroutine transom_f_copy_message(status, errmsg, length) bind(c)
      import
      integer(c_int), value :: status
      character(kind=c_char), intent(inout) :: errmsg(*)
      integer(c_size_t), value :: length
    end subroutine

    subroutine transom_f_withdraw(area, engine) bind(c)
      import
      type(c_ptr), value :: area, engine
    end subroutine

    subroutine transom_f_abort(status) bind(c)
      import
      integer(c_int), value :: status
    end subroutine

    function transom_f_type_in(mold, element) bind(c)
      import
      type(transom_view), intent(in) :: mold
      integer(c_int), intent(inout) :: element
      integer(c_int) :: transom_f_type_in
    end function

    function transom_f_failed_view(status) bind(c)
      import
      integer(c_int), value :: status
      type(transom_view) :: transom_f_failed_view
    end function

    function transom_f_components(view, first) bind(c)
      import
      type(transom_view), intent(in) :: view
      type(*), intent(in), asynchronous, target :: first(..)
      type(transom_view) :: transom_f_components
    end function

    function transom_f_device_view(address, shape, mold) bind(c)
      import
      type(c_ptr), value :: address
      type(*), intent(in) :: shape(..)
      type(transom_view), intent(in) :: mold
      type(transom_view) :: transom_f_device_view
    end function

    function transom_f_box(view, start, extent) bind(c)
      import
      type(transom_view), intent(in) :: view
      type(*), intent(in) :: start(..)
      type(*), intent(in), optional :: extent(..)
      type(transom_view) :: transom_f_box
    end function

    function transom_f_slice(view, axis, first, last, step) bind(c)
      import
      type(transom_view), intent(in) :: view
      integer(c_int), value :: axis
      type(*), intent(in) :: first(..), last(..)
      type(*), intent(in), optional :: step(..)
      type(transom_view) :: transom_f_slice
    end function

    function transom_f_permute(view, order) bind(c)
      import
      type(transom_view), intent(in) :: view
      type(*), intent(in) :: order(..)
      type(transom_view) :: transom_f_permute
    end function

    function transom_f_reshape(view, shape) bind(c)
      import
      type(transom_view), intent(in) :: view
      type(*), intent(in), optional :: shape(..)
      type(transom_view) :: transom_f_reshape
    end function

    function transom_f_select(view, indices, axis) bind(c)
      import
      type(transom_view), intent(in) :: view
      type(*), asynchronous, target :: indices(..)
      integer(c_int), intent(in), optional :: axis
      type(transom_view) :: transom_f_select
    end function

    function transom_f_buffer_on(buffer, rank) bind(c)
      import
      type(c_ptr), value :: buffer
      integer(c_int), value :: rank
      type(transom_view) :: transom_f_buffer_on
    end function

    function transom_f_array_view(array, is_local) bind(c)
      import
      type(c_ptr), value :: array
      logical(c_bool), value :: is_local
      type(transom_view) :: transom_f_array_view
    end function

    function transom_f_extents(view, axes, extents) bind(c)
      import
      type(transom_view), intent(in) :: view
      integer(c_int), intent(inout) :: axes
      integer(c_int64_t), intent(inout) :: extents(*)
      integer(c_int) :: transom_f_extents
    end function

    function transom_f_pointer_bounds(view, mold, axes, lower, first, last) bind(c)
      import
      type(transom_view), intent(in) :: view
      type(*), intent(in) :: mold(..)
      integer(c_int), value :: axes
      type(*), intent(in), optional :: lower(..)
      integer(c_int64_t), intent(inout) :: first(*), last(*)
      integer(c_int) :: transom_f_pointer_bounds
    end function

    function transom_f_allocate(area, shape, mold, name, alignment, buffer) bind(c)
      import
      type(c_ptr), value :: area
      type(*), intent(in) :: shape(..)
      type(transom_view), intent(in) :: mold
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), intent(in), optional :: alignment
      type(c_ptr), intent(inout) :: buffer
      integer(c_int) :: transom_f_allocate
    end function

    function transom_f_expose(area, array, name, buffer) bind(c)
      import
      type(c_ptr), value :: area
      type(transom_view), intent(in) :: array
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(inout) :: buffer
      integer(c_int) :: transom_f_expose
    end function

    function transom_f_heap_allocate(area, count, mold, name, alignment, handle, buffer) bind(c)
      import
      type(c_ptr), value :: area
      type(*), intent(in) :: count(..)
      type(transom_view), intent(in) :: mold
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), intent(in), optional :: alignment
      type(transom_heap_handle), intent(inout), optional :: handle
      type(c_ptr), intent(inout) :: buffer
      integer(c_int) :: transom_f_heap_allocate
    end function

    function transom_f_array_create(area, shape, mold, ranks, name, axes, array) bind(c)
      import
      type(c_ptr), value :: area
      type(*), intent(in) :: shape(..)
      type(transom_view), intent(in) :: mold
      type(*), intent(in), optional :: ranks(..)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), intent(inout) :: axes
      type(c_ptr), intent(inout) :: array
      integer(c_int) :: transom_f_array_create
    end function

    function transom_f_array_owner(array, position, rank) bind(c)
      import
      type(c_ptr), value :: array
      type(*), intent(in) :: position(..)
      integer(c_int), intent(inout) :: rank
      integer(c_int) :: transom_f_array_owner
    end function

    function transom_f_transfer(call, engine, far, local, is_temporary, op, signal, request) bind(c)
      import
      integer(c_int), value :: call, op
      type(c_ptr), value :: engine, signal
      type(transom_view), intent(in) :: far
      type(*), asynchronous, target :: local(..)
      logical(c_bool), value :: is_temporary
      integer(c_int64_t), intent(inout), optional :: request(3)
      integer(c_int) :: transom_f_transfer
    end function

    function transom_f_atomic(engine, target, expected, value, held) bind(c)
      import
      type(c_ptr), value :: engine
      type(transom_view), intent(in) :: target
      type(*), intent(in), optional :: expected(..)
      type(*), intent(in) :: value(..)
      type(*), asynchronous, target :: held(..)
      integer(c_int) :: transom_f_atomic
    end function

    function transom_f_all_reduce(engine, values, op) bind(c)
      import
      type(c_ptr), value :: engine
      type(*), asynchronous, target :: values(..)
      integer(c_int), value :: op
      integer(c_int) :: transom_f_all_reduce
    end function

    function transom_f_push(mailbox, element, rank, items) bind(c)
      import
      type(c_ptr), value :: mailbox
      integer(c_int), value :: element, rank
      type(*), intent(in) :: items(..)
      integer(c_int) :: transom_f_push
    end function

    function transom_f_halo_create_mesh(engine, owned, ghosts, owned_at, ghosts_at, cells, &
        options, halo) bind(c)
      import
      type(c_ptr), value :: engine
      type(*), intent(in) :: owned(..), ghosts(..)
      type(*), intent(in), optional :: owned_at(..), ghosts_at(..), cells(..)
      type(halo_options), intent(in) :: options
      type(c_ptr), intent(inout) :: halo
      integer(c_int) :: transom_f_halo_create_mesh
    end function

    function transom_f_halo_run(step, halo, cell_axes, components_first, op, views, count) bind(c)
      import
      integer(c_int), value :: step, cell_axes, op
      type(c_ptr), value :: halo
      logical(c_bool), value :: components_first
      type(transom_view), intent(in) :: views(*)
      integer(c_size_t), value :: count
      integer(c_int) :: transom_f_halo_run
    end function

    function transom_f_redistribution_create(engine, want_start, want_extent, have_start, &
        have_extent, boxes, plan) bind(c)
      import
      type(c_ptr), value :: engine
      type(*), intent(in) :: want_start(..), want_extent(..), have_start(..), have_extent(..)
      type(box_extents), intent(inout) :: boxes
      type(c_ptr), intent(inout) :: plan
      integer(c_int) :: transom_f_redistribution_create
    end function

    function transom_f_redistribution_run(step, plan, boxes, components_first, to, from) bind(c)
      import
      integer(c_int), value :: step
      type(c_ptr), value :: plan
      type(box_extents), intent(in) :: boxes
      logical(c_bool), value :: components_first
      type(transom_view), intent(in) :: to, from
      integer(c_int) :: transom_f_redistribution_run
    end function

    function transom_f_area_comm(area, comm) bind(c)
      import
      type(c_ptr), value :: area
      integer(c_int), intent(inout) :: comm
      integer(c_int) :: transom_f_area_comm
    end function

    function transom_f_buffer_window(buffer, rank, window, displacement) bind(c)
      import
      type(c_ptr), value :: buffer
      integer(c_int), value :: rank
      integer(c_int), intent(inout) :: window
      integer(c_int64_t), intent(inout) :: displacement
      integer(c_int) :: transom_f_buffer_window
    end function

    function transom_f_wait_mpi(engine, request, status) bind(c)
      import
      type(c_ptr), value :: engine
      integer(c_int), intent(inout) :: request, status(*)
      integer(c_int) :: transom_f_wait_mpi
    end function
  end interface
end module transom_shim
