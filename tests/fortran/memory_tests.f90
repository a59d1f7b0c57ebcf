!> Areas, buffers, their pointers, heaps and distributed arrays.
module memory_tests
  use, intrinsic :: iso_c_binding
  use support
  implicit none (type, external)
  private
  public :: test_memory

contains

  subroutine test_memory()
    call areas_take_options_and_both_communicators()
    call pointers_have_the_shape()
    call every_type_travels()
    call exposed_arrays_are_not_copied()
    call heaps_are_reached_by_handles()
    call distributed_arrays_are_in_fortran_order()
    call devices_need_a_device_area()
  end subroutine

  subroutine areas_take_options_and_both_communicators()
    type(transom_area) :: other
    type(transom_buffer) :: buffer
    type(transom_statistics) :: figures
    type(MPI_Comm) :: node
    integer :: relation, count
    call MPI_Comm_compare(area%comm(), MPI_COMM_WORLD, relation)
    call check(relation == MPI_CONGRUENT, "the area's communicator")
    call MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node)
    call MPI_Comm_size(node, count)
    call MPI_Comm_free(node)
    call check(size(area%node_ranks()) == count, "the number of ranks on the node")
    call check(any(area%node_ranks() == me), "this rank is on its node")

    call other%create(MPI_COMM_WORLD%MPI_VAL, transom_area_options(route=transom_route_message, &
        check=.false., progress_thread=.false., heap_bytes=2**20, timeout=200))
    call check(other%rank() == me, "the rank on an integer communicator")
    if (ranks > 1) call check(other%route(right) == transom_route_message, "the route option")
    call other%allocate(buffer, 2**20, 0_int8, alignment=4096)
    call check(modulo(transfer(buffer%data(), 0_c_intptr_t), 4096_c_intptr_t) == 0, "alignment")
    figures = other%statistics()
    call check(figures%bytes_in_use >= 2**20 .and. figures%heap_bytes == 2**20, "statistics")
    call buffer%destroy()
    call other%trim()
    call other%close()
    call other%allocate(buffer, 1, 0, stat=stat, errmsg=errmsg)
    call check_error("close", transom_error_invalid_state)
    call other%destroy()
    call other%destroy()
    count = other%size(stat, errmsg)
    call check_error("an area that was never created, or was destroyed")

    call other%create(MPI_COMM_SELF, transom_area_options(placement=transom_bind, &
        numa_nodes=[4093]), stat, errmsg)
    call check_error("4093")
    call check(verify(transom_version(), "0123456789.") == 0, "the letters of the version")
    call check(len(transom_version()) >= 5, "the length of the version")
  end subroutine

  subroutine pointers_have_the_shape()
    type(transom_buffer) :: buffer
    type(MPI_Win) :: window
    integer(MPI_ADDRESS_KIND) :: displacement
    integer, pointer :: cube(:, :, :), flat(:), seven(:, :, :, :, :, :, :), one
    real, pointer :: wrong(:, :, :)
    call area%allocate(buffer, [2, 3, 4 + me], mold=0, name="cube")
    call buffer%span(cube, lower=[0, -1, 1])
    call check(all(lbound(cube) == [0, -1, 1] .and. ubound(cube) == [1, 1, 4 + me]), "bounds")
    call check(all(cube == 0), "a buffer is zeroed")
    call check(c_associated(c_loc(cube), buffer%data()), "a pointer is to the buffer itself")
    call check(all(transom_extents(buffer%on(right)) == [2, 3, 4 + right]), "a peer's shape")
    call buffer%span(flat)
    flat = pattern(me, size(cube))
    call check(cube(1, 0, 2) == 1000000 * me + 10, "a flat pointer is in Fortran's order")
    call dma%fence()
    if (area%route(right) == transom_route_shared) then
      call buffer%span(cube, on=right)
      call check(all(cube == reshape(pattern(right, size(cube)), [2, 3, 4 + right])), "a peer's")
      call check(c_associated(c_loc(cube), buffer%data(on=right)), "a peer's address")
    end if
    if (area%route(right) == transom_route_rma) then
      call buffer%window(right, window, displacement)
      call check(window /= MPI_WIN_NULL, "a buffer's window")
    end if
    call dma%fence()

    call buffer%span(wrong, stat=stat, errmsg=errmsg)
    call check_error("the pointer is real(real32), but the memory holds integer(int32)")
    call buffer%span(seven, stat=stat, errmsg=errmsg)
    call check_error("a pointer of rank 7 does not fit")
    call area%allocate(buffer, [1, 2, 1, 2, 1, 2, 3_int32], 0)
    call buffer%span(seven)
    call check(all(shape(seven) == [1, 2, 1, 2, 1, 2, 3]), "a pointer of rank 7")
    call area%allocate(buffer, [integer ::], 0)
    nullify (one)
    call buffer%span(one)
    call check(c_associated(c_loc(one), buffer%data()), "a scalar pointer")
    call area%allocate(buffer, [3_int64, 0_int64, 2_int64], 0)
    call buffer%span(cube)
    call check(associated(cube) .and. all(shape(cube) == [3, 0, 2]), "an empty pointer")

    call area%allocate(buffer, merge(-1, 1, me == 0), 0, stat=stat, errmsg=errmsg)
    call check(stat /= 0, "one rank's negative extent fails on all")
    call area%allocate(buffer, 1.5, 0, stat=stat, errmsg=errmsg)
    call check_error("`shape` must be an integer")
  end subroutine

  subroutine every_type_travels()
    integer, parameter :: widest = real_kinds(size(real_kinds))
    type(transom_buffer) :: buffer
    integer(int8), pointer :: bytes(:)
    integer(int16), pointer :: shorts(:)
    integer(int64), pointer :: longs(:)
    real(real32), pointer :: singles(:)
    real(real64), pointer :: doubles(:)
    real(widest), pointer :: wide(:)
    complex(real32), pointer :: pairs(:)
    complex(real64), pointer :: double_pairs(:)
    logical, pointer :: truths(:)
    logical(c_bool), pointer :: bools(:)
    character(3), pointer :: words(:)
    type(particle), pointer :: particles(:)

    call send(int([me, 7], int8))
    call buffer%span(bytes)
    call check(all(bytes == [7, left]), "integer(int8)")
    call send(int([me, 7], int16))
    call buffer%span(shorts)
    call check(all(shorts == [7, left]), "integer(int16)")
    call send([me + 2_int64**40, 7_int64])
    call buffer%span(longs)
    call check(all(longs == [7_int64, left + 2_int64**40]), "integer(int64)")
    call send(real([me, 7], real32))
    call buffer%span(singles)
    call check(all(nint(singles) == [7, left]), "real(real32)")
    call send(real([me, 7], real64))
    call buffer%span(doubles)
    call check(all(nint(doubles) == [7, left]), "real(real64)")
    call send(real([me, 7], widest))
    call c_f_pointer(buffer%data(), wide, [2])
    call check(all(nint(wide) == [7, left]), "the widest real")
    call send(cmplx(1, [me, 7], real32))
    call buffer%span(pairs)
    call check(all(nint(aimag(pairs)) == [7, left]), "complex(real32)")
    call send(cmplx(1, [me, 7], real64))
    call buffer%span(double_pairs)
    call check(all(nint(aimag(double_pairs)) == [7, left]), "complex(real64)")
    call send([.true., .false.])
    call buffer%span(truths)
    call check(all(truths .eqv. [.false., .true.]), "logical")
    call dma%put_value(buffer%on(me), ["four", "five"], stat=stat, errmsg=errmsg)
    call check_error("`from` is character of 4 bytes, but `to` holds logical of 4 bytes")
    call send([.true._c_bool, .false._c_bool])
    call buffer%span(bools)
    call check(bools(2) .and. .not. logical(bools(1)), "logical(c_bool)")
    call send(["one", "two"])
    call c_f_pointer(buffer%data(), words, [2])
    call check(all(words == ["two", "one"]), "character")
    call area%allocate(buffer, 2, mold="abc", name="some words  ")
    call dma%put_value(buffer%on(me), ["one"], stat=stat, errmsg=errmsg)
    call check_error('of 2 (buffer "some words"')
    call send([particle(id=me), particle(id=7)])
    call c_f_pointer(buffer%data(), particles, [2])
    call check(all(particles%id == [7, left]), "a derived type")
    call buffer%destroy()
  contains
    !> Puts two elements to the right, in reverse.
    subroutine send(values)
      type(*), intent(in) :: values(..)
      call area%allocate(buffer, 2, mold=transom_view_of_pointer(values))
      call dma%put_value(transom_slice(buffer%on(right), 1, 2, 1, -1), values)
      call dma%fence()
    end subroutine
  end subroutine

  subroutine exposed_arrays_are_not_copied()
    type(transom_buffer) :: buffer
    integer, allocatable, asynchronous, target :: own(:, :)
    allocate (own(0:2, 0:3), source=0)
    call area%expose(buffer, own, name="own")
    call check(c_associated(buffer%data(), c_loc(own)), "an exposed array is the user's own")
    call dma%put_value(buffer%at(right, [3, 2]), me + 1)
    call dma%fence()
    call check(own(2, 1) == left + 1 .and. count(own /= 0) == 1, "a put into an exposed array")
    call area%expose(buffer, own(1:2, :), stat=stat, errmsg=errmsg)
    call check_error("this section of 2x4 has gaps")
    call area%expose(buffer, own(merge(1, 0, me == 0):, :), stat=stat, errmsg=errmsg)
    call check(stat == merge(transom_error_invalid_argument, transom_error_peer, me == 0), &
        "one rank's gaps fail on all")
  end subroutine

  subroutine heaps_are_reached_by_handles()
    type(transom_area) :: heap
    type(transom_engine) :: engine
    type(transom_buffer) :: own, theirs, directory
    type(transom_heap_handle) :: handle
    type(transom_heap_handle), pointer :: received
    integer, pointer :: values(:)
    call heap%create(MPI_COMM_WORLD, transom_area_options(heap_bytes=65536))
    call engine%create(heap)
    call heap%allocate(directory, 1, mold=handle)
    call heap%heap_allocate(own, 3 + me, 0, handle)
    call engine%put_value(directory%on(left), handle)
    call engine%fence()
    call c_f_pointer(directory%data(), received)
    call heap%heap_open(theirs, received, mold=0)
    call check(theirs%rank == right, "the rank of an opened handle")
    call engine%put_value(theirs%on(theirs%rank), pattern(me, 3 + right))
    call engine%fence()
    call own%span(values)
    call check(all(values == pattern(left, 3 + me)), "a put into a heap")
    call heap%destroy()
    call engine%destroy()
    call directory%destroy()
    call theirs%destroy()
    call own%destroy()
  end subroutine

  subroutine distributed_arrays_are_in_fortran_order()
    type(transom_distributed_array) :: a
    integer, pointer :: mine(:, :)
    integer, asynchronous :: tile(3, 4), flat(12), picked(3), rows(2, 7)
    integer, target :: indices(3) = [35, 2, 6], two(2) = [5, 1]
    integer(int64), target :: repeated(2) = 8
    integer :: whole(5, 7), start(2), extent(2), last(2), held
    whole = reshape(pattern(0, 35), [5, 7])
    call a%create(area, [5, 7], mold=0, ranks=[1, 0], name="a")
    call check(all(a%ranks() == [1, ranks]), "the blocks of an array")
    call a%block(me, start, extent)
    last = start + extent - 1
    call check(a%owner(start) == me, "the owner of a block's first cell")
    call check(a%owner([5, 7]) == ranks - 1, "the owner of the last cell")
    call a%span(mine, lower=start)
    call check(all(ubound(mine) == last) .and. extent(1) == 5, "the bounds of a block")
    call check(c_associated(c_loc(mine), a%data()), "the address of a block")
    mine = whole(:, start(2):last(2))
    call dma%fence()

    call dma%get(tile, a%box([2, 3], [3, 4]))
    call dma%get(flat, a%box([2, 3], [3, 4]))
    call dma%get(picked, a%select(indices))
    call dma%get(rows, transom_select(a%view(), two))
    call dma%fence()
    call check(all(tile == whole(2:4, 3:6)), "a box of an array")
    call check(all(flat == reshape(tile, [12])), "a box into a flat array")
    call check(all(picked == indices), "a flat selection")
    call check(all(rows == whole(two, :)), "a selection of rows")

    call dma%accumulate_value(a%select(repeated), [100, 200], transom_sum)
    call dma%fetch_add(a%at([5, 7]), 10, held)
    call dma%fence()
    whole(3, 2) = whole(3, 2) + 300 * ranks
    whole(5, 7) = whole(5, 7) + 10 * ranks
    call check(all(mine == whole(:, start(2):last(2))), "updates of an array")

    held = a%owner([0, 7], stat, errmsg)
    call check_error("a distributed array of 5x7 has no element (0, 7)")
    indices(2) = 36
    call dma%get(picked, a%select(indices), stat=stat, errmsg=errmsg)
    call check_error("36")
    call a%destroy()
    call dma%get(tile, a%box([2, 3], [3, 4]), stat=stat, errmsg=errmsg)
    call check_error("never created, or was destroyed")
  end subroutine

  subroutine devices_need_a_device_area()
    type(transom_area) :: gpu
    type(transom_buffer) :: buffer
    integer, target :: stand_in(2, 3)
    call area%allocate(buffer, [2, 3], 0)
    call dma%put_view(buffer%on(me), transom_device_view(c_loc(stand_in), [2, 3], 0), stat=stat, &
        errmsg=errmsg)
    call check_error("device memory")
    call buffer%destroy()
    if (transom_has_cuda()) return
    call gpu%create(area, stat=stat, errmsg=errmsg)
    call check_error("CUDA", transom_error_cuda)
  end subroutine
end module memory_tests
