!> The named constants. Each has the value of the one in transom.h.
module transom_constants
  implicit none (type, external)
  public

  !> What `stat` receives. Each failure stands for the C++ class of the same name.
  enum, bind(c)
    enumerator :: transom_success = 0, transom_error_other, transom_error_invalid_argument
    enumerator :: transom_error_route_unavailable, transom_error_invalid_state
    enumerator :: transom_error_out_of_memory, transom_error_peer, transom_error_timeout
    enumerator :: transom_error_check, transom_error_mpi, transom_error_cuda
  end enum

  !> How accumulates and reductions combine elements.
  enum, bind(c)
    enumerator :: transom_sum = 0, transom_min, transom_max
    enumerator :: transom_bit_and, transom_bit_or, transom_bit_xor
  end enum

  !> How one rank reaches another's memory.
  enum, bind(c)
    enumerator :: transom_route_default = 0, transom_route_shared, transom_route_rma
    enumerator :: transom_route_message, transom_route_gasnet, transom_route_nccl
  end enum

  !> On which NUMA nodes an area puts its pages.
  enum, bind(c)
    enumerator :: transom_first_touch = 0, transom_nearest, transom_bind, transom_interleave
    enumerator :: transom_prefer, transom_best_bandwidth, transom_best_latency
    enumerator :: transom_best_capacity
  end enum

  !> How a copy that is staged through MPI is ordered with its stream.
  enum, bind(c)
    enumerator :: transom_ordering_default = 0, transom_ordering_events, transom_ordering_gates
  end enum
end module transom_constants
