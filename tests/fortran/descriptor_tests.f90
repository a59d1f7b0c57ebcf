!> Arrays whose descriptors gfortran leaves unfinished, and pointers whose descriptors look alike.
module descriptor_tests
  use support
  implicit none (type, external)
  private
  public :: test_descriptors

  type :: parcel
    integer :: id = 0
    type(particle) :: body
    character(3) :: label = ""
  end type

  type(transom_buffer) :: inbox
  type(transom_halo) :: halo
  integer, pointer :: got(:)

contains

  subroutine test_descriptors()
    integer(int64), parameter :: impossible(*) = [0_int64, 1_int64, -8_int64, 2_int64**46]
    integer :: i
    call area%allocate(inbox, 4, 0)
    call inbox%span(got)
    call halo%create(dma, transom_grid(ranks=[ranks], interior=[2], width=[1], periodic=[.true.]))
    do i = 1, size(impossible)
      call leave_on_stack(impossible(i))
      call assigned_arrays_travel()
      call leave_on_stack(impossible(i))
      call assigned_lists_are_read()
    end do
    do i = 5, 32
      call leave_on_stack(int(i, int64))
      call whole_arrays_are_right_or_refused()
      call leave_on_stack(int(i, int64))
      call sections_are_right_or_refused()
    end do
    call pointers_to_components_are_right_or_refused()
    call views_of_components_leave_the_array_alone()
    call halo%destroy()
    call inbox%destroy()
  end subroutine

  !> The next procedure finds this in the parts of its descriptors that nothing sets.
  subroutine leave_on_stack(leftover)
    integer(int64), intent(in) :: leftover
    integer(int64), volatile :: words(4000)
    words = leftover
  end subroutine

  !> A field of the halo once its ghosts are filled.
  function filled()
    integer :: filled(4)
    filled = [1000000 * left + 3, 1000000 * me + [2, 3], 1000000 * right + 2]
  end function

  subroutine assigned_arrays_travel()
    integer, allocatable, asynchronous :: plane(:, :), u(:)
    integer :: numbers(8)
    numbers = pattern(me, 8)
    plane = reshape(numbers, [2, 4])
    u = pack(numbers, numbers <= numbers(4))
    call dma%put(inbox%on(me), plane(2, :))
    call dma%flush()
    call check(all(got == numbers(2::2)), "a section of an array that reshape has made")
    call dma%put_view(inbox%on(me), transom_view_of(u))
    call dma%flush()
    call check(all(got == numbers(:4)), "a view of an array that pack has made")
    call halo%start(u)
    call halo%finish()
    call check(all(u == filled()), "such an array as a started field")
    u = numbers(:4)
    call halo%exchange(u)
    call check(all(u == filled()), "such an array as a field")
    call dma%all_reduce(plane, transom_min)
    call check(all(plane == reshape(pattern(0, 8), [2, 4])), "a reduction of such an array")
  end subroutine

  subroutine views_of_components_leave_the_array_alone()
    type(parcel), allocatable, asynchronous :: p(:)
    type(transom_view) :: ids, bodies, labels
    type(parcel) :: other
    allocate (p(4))
    p%id = 7
    p%body%id = pattern(me, 4)
    p%label = ["---", "one", "two", "---"]
    ids = transom_view_of_components(p, p(1)%body%id)
    bodies = transom_view_of_components(p, p(1)%body)
    labels = transom_view_of_components(p, p(1)%label)
    call dma%put(inbox%on(me), ids)
    call dma%flush()
    call check(all(got == pattern(me, 4)), "components of an allocatable array")
    call halo%start(bodies, labels)
    call halo%finish()
    call check(all(p%body%id == filled()), "components of a derived type")
    call check(all(p%label == ["two", "one", "two", "one"]), "components that are strings")
    call check(all(p%id == 7), "the array is where it was")

    ids = transom_view_of_components(p(3:2), other%id)
    call check(all(transom_extents(ids) == [0]), "components of an empty array")
    ids = transom_view_of_components(p(2:), p(1)%id)
    call dma%put(inbox%on(me), ids, stat=stat, errmsg=errmsg)
    call check_error("the array's first element")
    ids = transom_view_of_components(p, p(2)%id)
    call dma%put(inbox%on(me), ids, stat=stat, errmsg=errmsg)
    call check_error("the array's first element")
  end subroutine

  subroutine assigned_lists_are_read()
    type(transom_halo) :: mesh
    type(transom_buffer) :: table
    type(transom_view) :: part
    integer, allocatable :: extents(:), ghosts(:)
    integer :: pair(2), u(4)
    pair = [3, 2]
    extents = cshift(pair, 1)
    pair = [2 * right + 1, 2 * left + 2]
    ghosts = cshift(pair, 1)
    call area%allocate(table, extents, 0)
    call check(all(transom_extents(table%on(me)) == [2, 3]), "a shape that cshift has made")
    part = table%box(me, [1, 1], extents)
    call check(all(transom_extents(part) == [2, 3]), "such a list as the extent of a box")
    call mesh%create_mesh(dma, transom_range(2 * me + 1, 2), ghosts)
    u = [2 * me + [1, 2], 0, 0]
    call mesh%exchange(u)
    call check(all(u(3:) == ghosts), "such a list of ghosts")
    call mesh%destroy()
    call table%destroy()
  end subroutine

  subroutine whole_arrays_are_right_or_refused()
    integer, allocatable, asynchronous :: plane(:, :)
    integer :: numbers(4)
    numbers = pattern(me, 4)
    plane = reshape(numbers, [2, 2])
    got = 0
    call dma%put(inbox%on(me), plane, stat=stat, errmsg=errmsg)
    call dma%flush()
    if (stat == 0) then
      call check(all(got == numbers), "an array whose leftover span could be true")
    else
      call check(index(compiler_version(), "GCC version 12") == 0, "a refusal without a cause")
      call check_error("`allocate` it")
    end if
  end subroutine

  subroutine sections_are_right_or_refused()
    integer, allocatable, asynchronous :: plane(:, :)
    integer :: numbers(8)
    numbers = pattern(me, 8)
    plane = reshape(numbers, [2, 4])
    got = 0
    call dma%put(inbox%on(me), plane(2, :), stat=stat, errmsg=errmsg)
    call dma%flush()
    if (stat == 0) then
      call check(all(got == numbers(2::2)), "a section whose leftover span could be true")
    else
      call check(index(compiler_version(), "GCC version 12") == 0, "a refusal without a cause")
      call check_error("`allocate` it")
    end if
  end subroutine

  subroutine pointers_to_components_are_right_or_refused()
    type(parcel), allocatable, target :: p(:)
    type(particle), pointer :: bodies(:)
    allocate (p(4))
    p%body%id = pattern(me, 4)
    p%id = 7
    bodies => p%body
    call halo%start(bodies, stat=stat, errmsg=errmsg)
    if (stat == 0) then
      call halo%finish()
      call check(all(p%body%id == filled()), "a local pointer to derived components")
    else
      call check_error("transom_view_of_pointer(pointer)")
    end if
    p%body%id = pattern(me, 4)
    call start_argument(bodies)
    call halo%finish()
    call check(all(p%body%id == filled() .and. p%id == 7), "a pointer to derived components")
  contains
    subroutine start_argument(a)
      type(particle), pointer, intent(in) :: a(:)
      call halo%start(a, stat=stat, errmsg=errmsg)
      if (stat == 0) return
      call check(index(compiler_version(), "GCC version 12") == 0, "a refusal without a cause")
      call check_error("transom_view_of_pointer(pointer)")
      call halo%start_views([transom_view_of_pointer(a)])
    end subroutine
  end subroutine
end module descriptor_tests
