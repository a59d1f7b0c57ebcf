!> Runs all tests or, given an argument, ends the job in that way.
program fortran_tests
  use descriptor_tests
  use engine_tests
  use memory_tests
  use plan_tests
  use support
  implicit none (type, external)
  type(transom_buffer) :: inbox
  type(transom_signal) :: arrived
  character(20) :: ending
  integer, pointer :: got(:)
  integer :: level

  call get_command_argument(1, ending)
  if (ending == "progress_thread") then
    call MPI_Init_thread(MPI_THREAD_MULTIPLE, level)
    call area%create(MPI_COMM_WORLD, transom_area_options(progress_thread=.true.))
  else
    call MPI_Init()
    call area%create(MPI_COMM_WORLD)
  end if
  me = area%rank()
  ranks = area%size()
  right = modulo(me + 1, ranks)
  left = modulo(me - 1, ranks)
  call dma%create(area)
  call area%allocate(inbox, 2, 0, name="inbox")
  call area%signal(arrived)
  call inbox%span(got)

  if (ending == "") then
    call test_memory()
    call test_engines()
    call test_plans()
    call test_descriptors()
  else if (ending == "library_error" .and. me == 1) then
    call dma%put_value(inbox%on(0), [1, 2, 3])
  else if (ending == "binding_error" .and. me == 1) then
    call dma%put_value(inbox%at(0, 3), 1)
  end if
  call dma%put_value(inbox%on(right), pattern(me, 2), signal=arrived)
  call dma%wait(arrived, 1)
  call MPI_Finalize()

  if (any(got /= pattern(left, 2))) error stop "a buffer has not outlived MPI"
  call area%destroy()
  call inbox%destroy()
  call arrived%destroy()
  call dma%destroy()
  if (me == 0) print "(a)", "all passed"
end program fortran_tests
