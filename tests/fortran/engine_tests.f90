!> Views, requests, signals, atomics, reductions and mailboxes.
module engine_tests
  use, intrinsic :: iso_c_binding
  use support
  implicit none (type, external)
  private
  public :: test_engines

  type, extends(transom_mail_handler) :: forwarder
    integer :: arrivals = 0, sum_of_ids = 0
  contains
    procedure :: handle => forward
  end type

  type(transom_mailbox) :: mail
  integer, allocatable :: received(:)
  integer :: interruptions = 0

contains

  subroutine test_engines()
    call sections_travel()
    call views_refer_to_the_array_itself()
    call descriptors_are_read_with_care()
    call flat_sides_pair_in_fortran_order()
    call selections_count_from_one()
    call temporaries_are_safe()
    call errors_use_the_users_numbers()
    call signals_and_requests_complete()
    call atomics_and_reductions_combine()
    call mailboxes_deliver()
  end subroutine

  subroutine sections_travel()
    type(transom_buffer) :: inbox
    integer, pointer :: got(:, :, :)
    integer, asynchronous :: u(3, 4, 5, 6), back(4, 10), turned(6, 4, 5)
    integer :: sent(3, 4, 5, 6)
    u = reshape(pattern(me, size(u)), shape(u))
    sent = reshape(pattern(left, size(u)), shape(u))
    call area%allocate(inbox, [4, 5, 6], 0)
    call inbox%span(got)
    call dma%put(inbox%on(right), u(2, :, 5:1:-1, :))
    call dma%fence()
    call check(all(got == sent(2, :, 5:1:-1, :)), "a section with a negative stride")

    back = -1
    call dma%get(back(:, 2::2), inbox%box(right, [1, 1, 3], [4, 5, 1]))
    call dma%get(turned, transom_permute(inbox%on(right), [3, 1, 2]))
    call dma%fence()
    call check(all(back(:, 2::2) == u(2, :, 5:1:-1, 3)), "a box of one layer into a section")
    call check(all(back(:, 1::2) == -1), "the gaps of a section")
    call check(all(turned(4, :, :) == u(2, :, 5:1:-1, 4)), "a permuted view")

    call dma%put(inbox%box(right, [9, 1, 1], [0, 5, 6]), u(1, 3:1, :, :))
    call dma%put(inbox%at(right, [4, 1, 2]), u(3, 3, 3, 3))
    call dma%fence()
    call check(got(4, 1, 2) == sent(3, 3, 3, 3), "a scalar")
    call inbox%destroy()
  end subroutine

  !> The arrays change after their views are made, so a copy would have the old values.
  subroutine views_refer_to_the_array_itself()
    type(transom_buffer) :: inbox
    type(transom_view) :: ids, row
    type(particle), target :: p(4)
    integer, target :: u(3, 4)
    integer, pointer :: got(:, :)
    call area%allocate(inbox, [4, 2], 0)
    call inbox%span(got)
    u = 0
    ids = transom_view_of_components(p(4:1:-1), p(4)%id)
    row = transom_view_of(u(2, :))
    p%id = pattern(me, 4)
    u(2, :) = -pattern(me, 4)
    call dma%put(transom_slice(inbox%on(right), 2, 1, 1), ids)
    call dma%put_view(transom_slice(inbox%on(right), 2, 2, 2), row)
    call dma%fence()
    call check(all(got(4:1:-1, 1) == pattern(left, 4)), "a view of components")
    call check(all(got(:, 2) == -pattern(left, 4)), "a view of a row")
    call dma%get_view(transom_view_of_components(p, p(1)%hops), inbox%box(right, [1, 2], [4, 1]))
    call dma%fence()
    call check(all(p%hops == -p%id), "a get into a view of components")
    call inbox%destroy()
  end subroutine

  !> gfortran describes each of these arrays wrongly to some kinds of procedure.
  subroutine descriptors_are_read_with_care()
    type(transom_buffer) :: inbox
    type(particle), allocatable, target :: p(:)
    integer, allocatable, target, save :: made(:, :), start(:), list(:)
    integer, pointer :: got(:), ids(:)
    call area%allocate(inbox, 4, 0)
    call inbox%span(got)
    made = reshape(pattern(me, 4), [2, 2])
    start = pack([1, 0], [.true., .false.])
    list = cshift([4, 1, 2, 3], size(start))
    call dma%put(transom_box(inbox%on(me), start, 4), made)
    call expect("an array that reshape has made")
    call dma%put_view(inbox%select(me, list), transom_view_of(made))
    call expect("a view of it, and a list that cshift has made")

    allocate (p(4))
    p%hops = pattern(me, 4)
    ids => p%hops
    call dma%put(inbox%on(me), ids)
    call expect("a pointer to components")
    call pass_on(ids)
    call expect("such a pointer as an argument")
    call dma%put_view(inbox%on(me), transom_view_of_pointer(ids))
    call expect("a view of such a pointer")
    call dma%put_view(inbox%on(me), transom_view_of(ids), stat=stat, errmsg=errmsg)
    if (stat == 0) call expect("a plain view of such a pointer")
    if (stat /= 0) call check_error("transom_view_of_pointer")
    call dma%put_view(inbox%at(me, 1), transom_view_of(p(2)%hops))
    call dma%flush()
    call check(got(1) == p(2)%hops, "a view of one component")
    call inbox%destroy()
  contains
    subroutine expect(what)
      character(*), intent(in) :: what
      call dma%flush()
      call check(all(got == pattern(me, 4)), what)
      got = 0
    end subroutine

    subroutine pass_on(a)
      integer, pointer, intent(in) :: a(:)
      call dma%put(inbox%on(me), a, stat=stat, errmsg=errmsg)
      if (stat == 0) return
      call check(index(compiler_version(), "GCC version 12") == 0, "a refusal without a cause")
      call check_error("transom_view_of_pointer(pointer)")
      call dma%put_view(inbox%on(me), transom_view_of_pointer(a))
    end subroutine
  end subroutine

  subroutine flat_sides_pair_in_fortran_order()
    type(transom_buffer) :: line, plane
    integer, pointer :: in_line(:), in_plane(:, :)
    integer, asynchronous :: shaped(2, 3), flat(6), again(3, 2)
    integer, target :: order(6) = [6, 5, 4, 3, 2, 1]
    call area%allocate(line, 6, 0)
    call area%allocate(plane, [2, 3], 0)
    call line%span(in_line)
    call plane%span(in_plane)
    flat = pattern(me, 6)
    shaped = reshape(flat, [2, 3])
    call dma%put(line%on(right), shaped)
    call dma%put(plane%on(right), flat)
    call dma%fence()
    call check(all(in_line == pattern(left, 6)), "a shaped source")
    call check(all(in_plane == reshape(pattern(left, 6), [2, 3])), "a flat source")
    call dma%get(again, transom_reshape(plane%on(right), [3, 2]))
    call dma%fence()
    call check(all(again == reshape(flat, [3, 2])), "a reshaped view")
    call dma%put_view(plane%on(right), transom_select(transom_view_of(flat), order))
    call dma%fence()
    call check(all(in_plane == reshape(in_line(order), [2, 3])), "a flat selection as the source")
    call line%destroy()
    call plane%destroy()
  end subroutine

  subroutine selections_count_from_one()
    type(transom_buffer) :: table
    integer, pointer :: own(:, :)
    integer, asynchronous :: columns(3, 2), ones(2, 4)
    integer :: expected(3, 4)
    integer, target :: picks(2), spaced(4) = 1
    call area%allocate(table, [3, 4], 0, name="table")
    call table%span(own)
    own = reshape(pattern(me, 12), [3, 4])
    expected = reshape(pattern(right, 12), [3, 4])
    call dma%fence()
    picks = [4, 1]
    call dma%get(columns, table%select(right, picks, axis=2))
    picks = 3  ! the request has its own copy
    call dma%fence()
    call check(all(columns == expected(:, [4, 1])), "selected columns")

    expected = own
    ones = 1
    call dma%fence()
    call dma%accumulate(table%select(right, picks), ones, transom_sum)
    call dma%fence()
    expected(3, :) = expected(3, :) + 2
    call check(all(own == expected), "a repeated row adds up")

    picks = [1, 0]
    call dma%get(columns, table%select(right, picks, 2), stat=stat, errmsg=errmsg)
    call check_error("index 0")
    call dma%get(columns, table%select(right, spaced(::2), 2), stat=stat, errmsg=errmsg)
    call check_error("contiguous list")
    call table%destroy()
  end subroutine

  !> The arrays are large, so that between hosts a request outlasts its call. Each call's temporary
  !> takes the memory of the one before.
  subroutine temporaries_are_safe()
    integer, parameter :: n = 200000
    type(transom_buffer) :: inbox
    type(particle), allocatable, asynchronous :: p(:)
    integer, pointer :: got(:, :)
    allocate (p(n))
    p%id = pattern(me, n)
    p%hops = -p%id
    call area%allocate(inbox, [n, 4], 0)
    call inbox%span(got)
    call dma%put(inbox%box(right, [1, 1], [n, 1]), p%id)
    call dma%put(inbox%box(right, [1, 2], [n, 1]), p%hops)
    call dma%put_value(inbox%box(right, [1, 3], [n, 1]), 2 * p%id)
    call dma%accumulate(inbox%box(right, [1, 4], [n, 1]), p%hops, transom_min)
    call dma%fence()
    call check(all(got(:, 1) == pattern(left, n)), "a put of components")
    call check(all(got(:, 2) == -got(:, 1)), "a second put of components")
    call check(all(got(:, 3) == 2 * got(:, 1)), "a put of an expression")
    call check(all(got(:, 4) == got(:, 2)), "an accumulate of components")
    call dma%get(p%hops, inbox%box(right, [1, 3], [n, 1]))
    call dma%fence()
    call check(all(p%hops == 2 * p%id), "a get into components")
    call inbox%destroy()
  end subroutine

  subroutine errors_use_the_users_numbers()
    type(transom_buffer) :: inbox
    type(transom_signal) :: unmade
    type(transom_view) :: unset
    integer, asynchronous :: u(5, 4)
    real, asynchronous :: x(4, 5)
    call area%allocate(inbox, [4, 5], 0, name="inbox")
    u = 0
    errmsg = "as it was"
    call dma%get(u(:4, 1), inbox%box(0, [1, 5], [4, 1]), stat=stat, errmsg=errmsg)
    call check(stat == 0 .and. errmsg == "as it was", "a success leaves errmsg alone")
    call dma%flush()

    call try(inbox%on(0), 'put of 5x4 elements does not fit')
    call try(inbox%on(0), 'of 4x5 (buffer "inbox"')
    call try(inbox%box(0, [2, 3], [2, 4]), &
        "a box of 2x4 from (2, 3) does not fit rank 0's view of 4x5")
    call try(inbox%at(0, [4, 0]), "rank 0's view of 4x5 has no element (4, 0)")
    call try(inbox%box(0, 1, 1), "`start` has 1 entries, but needs 2")
    call try(transom_slice(inbox%on(0), 2, 5, 0, -1), "the slice 5:0:-1 does not fit axis 2")
    call try(transom_slice(inbox%on(0), 3, 1, 1), "names axis 3")
    call try(transom_slice(inbox%on(0), 1, 1, 1, 0), "a step of 0")
    call try(transom_permute(inbox%on(0), [2, 2]), "permute names axis 2 twice")
    call try(transom_reshape(inbox%on(0), [3, 7]), "the shape 3x7 does not fit")
    call try(transom_reshape(inbox%box(0, [1, 1], [2, 2]), 4), "neither flat nor contiguous")
    call try(transom_permute(inbox%at(0, [9, 9]), [1, 2]), "has no element (9, 9)")
    call try(inbox%on(77), "77")
    call try(unset, "never assigned")
    call dma%put(inbox%on(0), x, stat=stat, errmsg=errmsg)
    call check_error("`from` is real(real32), but `to` holds integer(int32)")
    call dma%put_value(inbox%at(0, [1, 1]), 1, signal=unmade, stat=stat, errmsg=errmsg)
    call check_error("`signal` holds nothing")
    call put_assumed_size(u)
    call check_error("assumed-size")

    call dma%put(unset, u, stat=stat, errmsg=errmsg(:12))
    call check(errmsg == "transom: thi", "a short errmsg")
    call pass_on_optionals(stat)
    call check(stat == transom_error_invalid_argument, "an errmsg that is passed on absent")
    call pass_on_optionals(stat, errmsg)
    call check_error("never assigned")
    call dma%fence()
    call inbox%destroy()
  contains
    subroutine pass_on_optionals(stat, errmsg)
      integer, intent(out), optional :: stat
      character(*), intent(inout), optional :: errmsg
      call dma%put(unset, u, stat=stat, errmsg=errmsg)
    end subroutine

    subroutine try(to, text)
      type(transom_view), intent(in) :: to
      character(*), intent(in) :: text
      call dma%put(to, u, stat=stat, errmsg=errmsg)
      call check_error(text)
    end subroutine

    subroutine put_assumed_size(a)
      integer, intent(inout) :: a(4, *)
      call dma%put(inbox%on(0), a, stat=stat, errmsg=errmsg)
    end subroutine
  end subroutine

  subroutine signals_and_requests_complete()
    type(transom_buffer) :: inbox
    type(transom_signal) :: arrived, replies(2)
    type(transom_request) :: request
    type(MPI_Request) :: pending
    type(MPI_Status) :: status
    integer, pointer :: got(:)
    integer, asynchronous :: message(3), back(3), token
    call area%allocate(inbox, 3, 0)
    call area%signal(arrived)
    call area%signals(replies)
    call inbox%span(got)
    call check(.not. dma%test(arrived, 1), "a signal before its put")
    call dma%fence()

    message = pattern(me, 3)
    call dma%put(inbox%on(right), message, signal=arrived, request=request)
    call request%wait_source()
    message = 0
    call dma%wait(arrived, 1)
    call check(all(got == pattern(left, 3)), "a put has arrived with its signal")
    call request%wait()
    call dma%get(back, inbox%on(right), request)
    do while (.not. request%test())
      call dma%progress()
    end do
    call check(all(back == pattern(me, 3)), "a get is complete with its request")
    call dma%notify(left, replies(2))
    call dma%flush(left)
    call dma%wait(replies(2), 1_int64)
    call check(dma%test(replies(2), 1_int64), "a signal after its wait")
    call check(.not. dma%test(replies(1), 1), "the other signal")

    call MPI_Irecv(token, 1, MPI_INTEGER, left, 42, MPI_COMM_WORLD, pending)
    call MPI_Send(me, 1, MPI_INTEGER, right, 42, MPI_COMM_WORLD)
    call dma%wait(pending, status)
    call check(pending == MPI_REQUEST_NULL .and. token == left, "a request of MPI's")
    call check(status%MPI_SOURCE == left .and. status%MPI_TAG == 42, "its status")

    call transom_set_interrupt(is_interrupted)
    call dma%wait(replies(1), 1, stat, errmsg)
    call transom_set_interrupt()
    call check(stat == transom_error_timeout .and. interruptions == 1, "an interrupted wait")
    call dma%fence()
    call replies%destroy()
    call arrived%destroy()
    call inbox%destroy()
  end subroutine

  integer(c_int) function is_interrupted() bind(c)
    interruptions = interruptions + 1
    is_interrupted = 1
  end function

  subroutine atomics_and_reductions_combine()
    type(transom_buffer) :: counters, narrow
    integer(int64), pointer :: own(:)
    integer(int64) :: ticket, held
    integer :: small, table(2, 3), winners
    complex(real64) :: z
    call area%allocate(counters, 3, 0_int64)
    call area%allocate(narrow, 1, 0)
    call counters%span(own)
    call dma%fetch_add(counters%at(0, 1), 2_int64**33, ticket)
    call dma%compare_exchange(counters%at(0, 2), 0, me + 1, held)
    call dma%accumulate_value(counters%at(0, 3), 2_int64**me, transom_bit_or)
    call dma%fetch_add(narrow%on(right), -5, small)
    call dma%compare_exchange(narrow%on(right), -5, 1, small)
    call check(small == -5, "atomics of 4 bytes")
    call dma%all_reduce(ticket, transom_max)
    call check(ticket == (ranks - 1) * 2_int64**33, "the last ticket")
    winners = merge(1, 0, held == 0)
    call dma%all_reduce(winners, transom_sum)
    call check(winners == 1, "one rank wins an exchange")
    call dma%fence()
    if (me == 0) call check(own(3) == 2**ranks - 1, "a bit from each rank")

    table = me + 1
    call dma%all_reduce(table(2, ::2), transom_sum)
    call check(all(table(2, ::2) == ranks * (ranks + 1) / 2), "a reduction of a section")
    call check(all(table(1, :) == me + 1) .and. table(2, 2) == me + 1, "its gaps")
    z = (1, 2)
    call dma%all_reduce(z, transom_sum)
    call check(nint(aimag(z)) == 2 * ranks, "a complex sum")

    call dma%fetch_add(counters%at(0, 1), 1, small, stat, errmsg)
    call check_error("`held` is integer(int32), but `target` holds integer(int64)")
    call dma%fetch_add(narrow%on(0), 2_int64**31, small, stat, errmsg)
    call check_error("`value` is 2147483648")
    call counters%destroy()
    call narrow%destroy()
  end subroutine

  subroutine mailboxes_deliver()
    type(forwarder) :: handler
    integer :: items(3, 4)
    items = reshape(pattern(me, 12), [3, 4])
    received = [integer ::]
    call mail%create(dma, mold=0)
    call mail%push(right, -1)
    call mail%push(right, items(1:2, 4:1:-3))
    call mail%push(right, items(1, 2:1))
    call mail%push(right, 1.0, stat, errmsg)
    call check_error("`items` is real(real32), but the mailbox holds integer(int32)")
    call mail%exchange(collect)
    call check(size(received) == 5, "the number of items")
    call check(all(received == [-1, 1000000 * left + [10, 11, 1, 2]]), "the order of items")

    call mail%create(dma, mold=particle())
    call mail%push(right, [particle(id=me, hops=ranks), particle(id=100, hops=1)])
    call mail%exchange(handler)
    call check(handler%arrivals == 2 .and. handler%sum_of_ids == me + 100, "forwarded items")

    if (me == 0) call mail%push(0, particle(hops=-1))
    call mail%exchange(handler, stat, errmsg)
    call check(stat == merge(transom_error_other, transom_error_peer, me == 0), "a failed handler")
    call mail%destroy()
  end subroutine

  subroutine collect(from, items, count)
    integer, intent(in) :: from, count
    type(c_ptr), intent(in) :: items
    integer, pointer :: got(:)
    call check(from == left, "the sender of items")
    call c_f_pointer(items, got, [count])
    received = [received, got]
  end subroutine

  subroutine forward(self, from, items, count)
    class(forwarder), intent(inout) :: self
    integer, intent(in) :: from, count
    type(c_ptr), intent(in) :: items
    type(particle), pointer :: got(:)
    integer :: i
    call c_f_pointer(items, got, [count])
    do i = 1, count
      if (got(i)%hops < 0) then
        self%has_failed = .true.
      else if (got(i)%hops > 1) then
        call mail%push(right, particle(id=got(i)%id, hops=got(i)%hops - 1))
      else
        call check(from == left, "the sender of a forwarded item")
        self%arrivals = self%arrivals + 1
        self%sum_of_ids = self%sum_of_ids + got(i)%id
      end if
    end do
  end subroutine
end module engine_tests
