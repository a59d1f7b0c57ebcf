!> This compiles as it is. Each value of MISUSE adds one mistake, which must stop it.
subroutine misuse(dma, halo, plan, inbox, x, given, rows)
  use transom
  implicit none (type, external)
  type(transom_engine), intent(in) :: dma
  type(transom_halo), intent(in) :: halo
  type(transom_redistribution), intent(in) :: plan
  type(transom_buffer), intent(in) :: inbox
  real, intent(inout), asynchronous :: x(:)
  real, intent(in), asynchronous :: given(:)
  integer, intent(in), target :: rows(:)
  call dma%put(inbox%select(0, rows), x)
  call dma%put_view(inbox%on(0), transom_view_of(given))
  call dma%put_value(inbox%on(0), 2 * x(rows))
  call halo%start(x)
  call plan%run(x, given)
#if MISUSE == 1
  call dma%put(inbox%on(0), 2 * x)
#elif MISUSE == 2
  call dma%put(inbox%on(0), x(rows))
#elif MISUSE == 3
  call dma%get(given, inbox%on(0))
#elif MISUSE == 4
  call dma%accumulate(inbox%on(0), 1.0, transom_sum)
#elif MISUSE == 5
  call halo%start(x, 2 * x)
#elif MISUSE == 6
  call plan%start(x, given + 1)
#elif MISUSE == 7
  call dma%put(inbox%select(0, rows + 1), x)
#elif MISUSE == 8
  call dma%put_view(inbox%on(0), transom_view_of(x(rows)))
#elif MISUSE == 9
  call dma%put(x, inbox%on(0))
#endif
end subroutine misuse
