!> Redistributions.
module transom_redistributions
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_null_ptr, c_ptr
  use transom_calls, only: flag, report, report_collective
  use transom_descriptors, only: mend
  use transom_engines, only: transom_engine
  use transom_library, only: transom_redistribution_destroy, transom_redistribution_finish
  use transom_shim
  use transom_views, only: transom_view_of, view_of_argument
  implicit none (type, external)
  private

  !> A plan for moving an array from one division among the ranks to another. Each rank *has* one
  !> box of the array, and *wants* one. The arrays of a run have their box's extents, or are flat.
  !> One more axis gives each cell several values.
  type, public :: transom_redistribution
    !> The object of the C interface, whose axes are in the reverse order.
    type(c_ptr) :: handle = c_null_ptr
    type(box_extents), private :: boxes
    logical(c_bool), private :: components_first = .false.
  contains
    procedure :: create, run, run_views, start, start_views, finish, destroy
  end type

contains

  !> Plans runs for an array of 1 to 4 axes. Collective. The boxes that the ranks have must not
  !> overlap, and must cover all that they want. With `components_first`, a cell's values lie along
  !> the first axis, and not along the last.
  subroutine create(self, engine, want_start, want_extent, have_start, have_extent, &
      components_first, stat, errmsg)
    class(transom_redistribution), intent(inout) :: self
    type(transom_engine), intent(in) :: engine
    type(*), intent(in) :: want_start(..), want_extent(..), have_start(..), have_extent(..)
    logical, intent(in), optional :: components_first
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call self%destroy()
    self%components_first = flag(components_first) /= 0
    status = mend(want_start, want_extent, have_start, have_extent)
    if (status == 0) status = transom_f_redistribution_create(engine%handle, want_start, &
        want_extent, have_start, have_extent, self%boxes, self%handle)
    call report_collective(status, stat, errmsg, engine=engine%handle)
  end subroutine

  !> `start`, and then `finish`.
  subroutine run(self, to, from, stat, errmsg)
    class(transom_redistribution), intent(in) :: self
    type(*), intent(inout), target :: to(..)
    type(*), intent(in), target :: from(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(transom_f_redistribution_run(step_exchange, self%handle, self%boxes, &
        self%components_first, view_of_argument(to), view_of_argument(from)), stat, errmsg)
  end subroutine

  subroutine run_views(self, to, from, stat, errmsg)
    class(transom_redistribution), intent(in) :: self
    type(transom_view), intent(in) :: to, from
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_f_redistribution_run(step_exchange, self%handle, self%boxes, &
        self%components_first, to, from), stat, errmsg)
  end subroutine

  !> Starts to fill `to`, which holds the box that this rank wants, from all ranks' `from`. Until
  !> `finish`, you must not change `from` or use `to`.
  subroutine start(self, to, from, stat, errmsg)
    class(transom_redistribution), intent(in) :: self
    type(*), intent(inout), asynchronous, target :: to(..), from(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(transom_f_redistribution_run(step_start, self%handle, self%boxes, &
        self%components_first, transom_view_of(to), transom_view_of(from)), stat, errmsg)
  end subroutine

  subroutine start_views(self, to, from, stat, errmsg)
    class(transom_redistribution), intent(in) :: self
    type(transom_view), intent(in) :: to, from
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_f_redistribution_run(step_start, self%handle, self%boxes, &
        self%components_first, to, from), stat, errmsg)
  end subroutine

  !> Completes `to`.
  subroutine finish(self, stat, errmsg)
    class(transom_redistribution), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_redistribution_finish(self%handle), stat, errmsg)
  end subroutine

  !> Not collective. A neighbour that goes on to another run fails with `transom_error_peer`.
  impure elemental subroutine destroy(self)
    class(transom_redistribution), intent(inout) :: self
    call transom_redistribution_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module transom_redistributions
