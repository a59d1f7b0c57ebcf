!> Engines, which move elements, and their requests.
!>
!> A request may use this rank's array after its call has returned. That array is therefore
!> `intent(inout)`, which no expression and no section with a vector subscript can be. It may also
!> be a variable that holds a view. A call whose name ends in `_view` takes any view, and one that
!> ends in `_value` takes any expression.
module transom_engines
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_int, c_int32_t, c_int64_t, &
      c_null_ptr, c_ptr
  use mpi_f08, only: MPI_Request, MPI_Status
  use transom_areas, only: transom_area
  use transom_buffers, only: transom_signal
  use transom_calls, only: invalid, report, report_collective
  use transom_constants, only: transom_sum
  use transom_descriptors, only: may_be_copy, mend
  use transom_library
  use transom_shim
  implicit none (type, external)
  private

  logical(c_bool), parameter :: temporary = .true., lasting = .false.

  !> More integers than any MPI has in a status.
  integer, parameter :: status_room = 32

  !> One put, get or accumulate. You may copy it or discard it, and it needs no `destroy`.
  type, public :: transom_request
    integer(c_int64_t), private :: words(3) = 0
  contains
    procedure :: test => test_request, wait => wait_for_request, wait_source
  end type

  !> Moves elements between this rank and any other. Only one thread at a time may use it.
  type, public :: transom_engine
    !> The object of the C interface, for programs in both languages.
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create, destroy
    procedure :: put, put_view, put_value, get, get_view
    procedure :: accumulate, accumulate_view, accumulate_value
    procedure :: fetch_add, compare_exchange, all_reduce
    procedure :: notify, flush, fence, progress
    !> Returns once this rank's counter of a signal is at least `count`. Given a request of MPI's,
    !> it is an `MPI_Wait` that first sends this engine's batched requests.
    generic :: wait => wait_32, wait_64, wait_mpi, wait_mpi_integer
    !> Whether a wait for a signal would return at once. Makes progress.
    generic :: test => test_32, test_64
    procedure, private :: wait_32, wait_64, wait_mpi, wait_mpi_integer, test_32, test_64
    procedure :: copy, synchronize, record, precede
  end type

contains

  !> An engine for a host area or, with a `cudaStream_t`, for a device area. Not collective.
  subroutine create(self, area, stream, stat, errmsg)
    class(transom_engine), intent(inout) :: self
    type(transom_area), intent(in) :: area
    type(c_ptr), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%destroy()
    if (present(stream)) then
      call report(transom_stream_engine_create(area%handle, stream, self%handle), stat, errmsg)
    else
      call report(transom_engine_create(area%handle, self%handle), stat, errmsg)
    end if
  end subroutine

  !> Waits until no request of the engine touches this rank's memory.
  impure elemental subroutine destroy(self)
    class(transom_engine), intent(inout) :: self
    call transom_engine_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  !> Copies `from` into `to`, which is on any rank. Then it adds 1 to `signal` on that rank.
  subroutine put(self, to, from, signal, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to
    type(*), intent(inout), asynchronous, target :: from(..)
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(submit(call_put, self, to, from, may_be_copy(from), signal=signal, &
        request=request), stat, errmsg)
  end subroutine

  !> The same from a view on this rank.
  subroutine put_view(self, to, from, signal, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to, from
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(submit(call_put, self, to, from, lasting, signal=signal, request=request), stat, &
        errmsg)
  end subroutine

  !> The same from any expression. It copies a scalar, and waits until an array has been read.
  subroutine put_value(self, to, from, signal, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to
    type(*), intent(in) :: from(..)
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(submit(call_put, self, to, from, temporary, signal=signal, request=request), &
        stat, errmsg)
  end subroutine

  !> Copies `from`, which is on any rank, into `to`.
  subroutine get(self, to, from, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(*), intent(inout), asynchronous, target :: to(..)
    type(transom_view), intent(in) :: from
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(submit(call_get, self, from, to, may_be_copy(to), request=request), stat, errmsg)
  end subroutine

  !> The same into a view on this rank.
  subroutine get_view(self, to, from, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to, from
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(submit(call_get, self, from, to, lasting, request=request), stat, errmsg)
  end subroutine

  !> Combines `from` into `to` by `op`, atomically for each element. Host only.
  subroutine accumulate(self, to, from, op, signal, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to
    type(*), intent(inout), asynchronous, target :: from(..)
    integer, intent(in) :: op
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(submit(call_accumulate, self, to, from, may_be_copy(from), op, signal, request), &
        stat, errmsg)
  end subroutine

  !> The same from a view on this rank.
  subroutine accumulate_view(self, to, from, op, signal, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to, from
    integer, intent(in) :: op
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(submit(call_accumulate, self, to, from, lasting, op, signal, request), stat, errmsg)
  end subroutine

  !> The same from any expression. It copies a scalar, and waits until an array has been read.
  subroutine accumulate_value(self, to, from, op, signal, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to
    type(*), intent(in) :: from(..)
    integer, intent(in) :: op
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    call report(submit(call_accumulate, self, to, from, temporary, op, signal, request), stat, &
        errmsg)
  end subroutine

  !> Copies `from` into `to`, which are both on this rank, in the engine's stream.
  subroutine copy(self, to, from, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: to, from
    type(transom_request), intent(out), optional :: request
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(submit(call_copy, self, to, from, lasting, request=request), stat, errmsg)
  end subroutine

  integer(c_int) function submit(which, engine, far, local, is_temporary, op, signal, request)
    integer(c_int), intent(in) :: which
    class(transom_engine), intent(in) :: engine
    type(transom_view), intent(in) :: far
    type(*), asynchronous, target :: local(..)
    logical(c_bool), intent(in) :: is_temporary
    integer, intent(in), optional :: op
    type(transom_signal), intent(in), optional :: signal
    type(transom_request), intent(out), optional :: request
    type(c_ptr) :: counter
    integer(c_int) :: operation
    submit = mend(local)
    if (submit /= 0) return
    operation = transom_sum
    if (present(op)) operation = op
    counter = c_null_ptr
    if (present(signal)) then
      counter = signal%handle
      if (.not. c_associated(counter)) then  ! which C would take for no signal
        submit = invalid("`signal` holds nothing: it was destroyed, or never allocated")
        return
      end if
    end if
    if (present(request)) then
      submit = transom_f_transfer(which, engine%handle, far, local, is_temporary, operation, &
          counter, request%words)
    else
      submit = transom_f_transfer(which, engine%handle, far, local, is_temporary, operation, &
          counter)
    end if
  end function

  !> Atomically adds `value` to the one element of `target`, an integer of 4 or 8 bytes. `held` has
  !> that kind, and receives what the element held. Blocks. Host only.
  subroutine fetch_add(self, target, value, held, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: target
    type(*), intent(in) :: value(..)
    type(*), intent(inout), target :: held(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    status = mend(value)
    if (status == 0) status = transom_f_atomic(self%handle, target, value=value, held=held)
    call report(status, stat, errmsg)
  end subroutine

  !> The same, but it stores `desired` if the element holds `expected`.
  subroutine compare_exchange(self, target, expected, desired, held, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_view), intent(in) :: target
    type(*), intent(in) :: expected(..), desired(..)
    type(*), intent(inout), target :: held(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    status = mend(expected, desired)
    if (status == 0) status = transom_f_atomic(self%handle, target, expected, desired, held)
    call report(status, stat, errmsg)
  end subroutine

  !> Combines a scalar, or each element of an array, over all ranks in place. Collective. Host only.
  subroutine all_reduce(self, values, op, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(*), intent(inout), target :: values(..)
    integer, intent(in) :: op
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    status = mend(values)
    if (status == 0) status = transom_f_all_reduce(self%handle, values, op)
    call report_collective(status, stat, errmsg, engine=self%handle)
  end subroutine

  !> Adds 1 to `signal` on `rank`, after all this engine's earlier requests to that rank.
  subroutine notify(self, rank, signal, stat, errmsg)
    class(transom_engine), intent(in) :: self
    integer, intent(in) :: rank
    type(transom_signal), intent(in) :: signal
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_notify(self%handle, rank, signal%handle), stat, errmsg)
  end subroutine

  subroutine wait_64(self, signal, count, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_signal), intent(in) :: signal
    integer(c_int64_t), intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_wait(self%handle, signal%handle, max(count, 0_c_int64_t)), stat, errmsg)
  end subroutine

  subroutine wait_32(self, signal, count, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_signal), intent(in) :: signal
    integer(c_int32_t), intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%wait(signal, int(count, c_int64_t), stat, errmsg)
  end subroutine

  logical function test_64(self, signal, count, stat, errmsg) result(has_arrived)
    class(transom_engine), intent(in) :: self
    type(transom_signal), intent(in) :: signal
    integer(c_int64_t), intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: answer
    answer = 0
    call report(transom_test(self%handle, signal%handle, max(count, 0_c_int64_t), answer), stat, &
        errmsg)
    has_arrived = answer /= 0
  end function

  logical function test_32(self, signal, count, stat, errmsg) result(has_arrived)
    class(transom_engine), intent(in) :: self
    type(transom_signal), intent(in) :: signal
    integer(c_int32_t), intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    has_arrived = self%test(signal, int(count, c_int64_t), stat, errmsg)
  end function

  subroutine wait_mpi(self, request, status, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(MPI_Request), intent(inout) :: request
    type(MPI_Status), intent(inout), optional :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: outcome(status_room)
    outcome = 0
    call self%wait(request%MPI_VAL, outcome, stat, errmsg)
    if (present(status)) status = transfer(outcome, status)
  end subroutine

  subroutine wait_mpi_integer(self, request, status, stat, errmsg)
    class(transom_engine), intent(in) :: self
    integer, intent(inout) :: request
    integer, intent(inout), optional :: status(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: outcome(status_room), kept
    outcome = 0
    call report(transom_f_wait_mpi(self%handle, request, outcome), stat, errmsg)
    if (.not. present(status)) return
    kept = min(size(status), status_room)
    status(:kept) = outcome(:kept)
  end subroutine

  !> Returns once all this engine's requests are complete, or all those to `rank`.
  subroutine flush(self, rank, stat, errmsg)
    class(transom_engine), intent(in) :: self
    integer, intent(in), optional :: rank
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(rank)) then
      call report(transom_flush_rank(self%handle, rank), stat, errmsg)
    else
      call report(transom_flush(self%handle), stat, errmsg)
    end if
  end subroutine

  !> Completes the earlier requests of all ranks. Collective.
  subroutine fence(self, stat, errmsg)
    class(transom_engine), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_fence(self%handle), stat, errmsg)
  end subroutine

  !> Sends this engine's batched requests, and processes other ranks' requests once.
  subroutine progress(self, stat, errmsg)
    class(transom_engine), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_progress(self%handle), stat, errmsg)
  end subroutine

  !> Processes other ranks' requests until the engine's stream is idle.
  subroutine synchronize(self, stat, errmsg)
    class(transom_engine), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_synchronize(self%handle), stat, errmsg)
  end subroutine

  !> A request that is complete once the engine's stream has done all the work that is in it now.
  subroutine record(self, request, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(transom_request), intent(out) :: request
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_stream_record(self%handle, request%words), stat, errmsg)
  end subroutine

  !> Makes the later work of the stream `follower` wait for all that is in the engine's stream now.
  subroutine precede(self, follower, stat, errmsg)
    class(transom_engine), intent(in) :: self
    type(c_ptr), intent(in) :: follower
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_stream_precede(self%handle, follower), stat, errmsg)
  end subroutine

  !> Whether the request is complete. Makes progress on it.
  logical function test_request(self, stat, errmsg) result(is_complete)
    class(transom_request), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: answer
    answer = 0
    call report(transom_request_test(self%words, answer), stat, errmsg)
    is_complete = answer /= 0
  end function

  !> Returns once the request is complete.
  subroutine wait_for_request(self, stat, errmsg)
    class(transom_request), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_request_wait(self%words), stat, errmsg)
  end subroutine

  !> Returns once a put's source may be overwritten.
  subroutine wait_source(self, stat, errmsg)
    class(transom_request), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(transom_request_wait_source(self%words), stat, errmsg)
  end subroutine
end module transom_engines
