!> A device area and a stream engine, on the CUDA simulator.
program device
  use, intrinsic :: iso_c_binding
  use support
  implicit none (type, external)
  type(transom_area) :: gpu
  type(transom_buffer) :: inbox, outbox
  type(transom_signal) :: arrived
  type(transom_request) :: request
  type(transom_view) :: on_device
  integer, target :: sent(4, 3), back(2, 3)
  integer, pointer :: unreadable(:, :)
  integer :: chosen, expected(4, 3)

  call MPI_Init()
  call area%create(MPI_COMM_WORLD)
  me = area%rank()
  right = modulo(me + 1, area%size())
  left = modulo(me - 1, area%size())
  call area%use_nearest_device(chosen)
  call gpu%create(area, transom_device_area_options(ordering=transom_ordering_events))
  call check(gpu%device() == chosen, "the device of an area")
  call gpu%allocate(inbox, [4, 3], 0)
  call gpu%allocate(outbox, [4, 3], 0)
  call gpu%signal(arrived)
  call dma%create(gpu, stream=c_null_ptr)
  call inbox%span(unreadable, stat=stat, errmsg=errmsg)
  call check_error("device memory")

  sent = reshape(pattern(me, 12), [4, 3])
  expected = reshape(pattern(left, 12), [4, 3])
  on_device = transom_device_view(outbox%data(), [4, 3], 0)
  call dma%copy(on_device, transom_view_of(sent))
  call dma%put(inbox%on(right), on_device, signal=arrived)
  call dma%wait(arrived, 1)
  call dma%copy(transom_view_of(back), inbox%box(me, [2, 1], [2, 3]))
  call dma%precede(c_null_ptr)
  call dma%record(request)
  call request%wait()
  call check(all(back == expected(2:3, :)), "a put between devices")
  call dma%fence()
  call dma%synchronize()

  call dma%destroy()
  call arrived%destroy()
  call outbox%destroy()
  call inbox%destroy()
  call gpu%destroy()
  call area%destroy()
  call MPI_Finalize()
end program device
