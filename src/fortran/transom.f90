!> Transom's Fortran interface, `transom::fortran`. Programs use only this module.
!>
!> Each call does what the C++ call of the same name does, with the same rules on collectives,
!> completion and threads. Positions and axes count from 1, and MPI's ranks from 0.
!>
!> A call that can fail takes `stat` and `errmsg`. Without `stat`, a failure prints its message and
!> ends the job.
!>
!> Objects are handles, so an assignment does not copy what they stand for. Each has a `destroy`
!> call, which is never collective, is harmless to repeat, and may come after `MPI_Finalize`. A call
!> that makes an object first destroys the one that its variable held.
module transom
  use transom_areas, only: transom_area, transom_area_options, transom_device_area_options
  use transom_arrays, only: transom_distributed_array
  use transom_buffers, only: transom_buffer, transom_signal
  use transom_constants
  use transom_engines, only: transom_engine, transom_request
  use transom_grids, only: transom_grid, transom_range
  use transom_halos, only: transom_halo
  use transom_library, only: transom_heap_handle, transom_statistics
  use transom_mailboxes, only: transom_mail_handler, transom_mail_procedure, transom_mailbox
  use transom_process, only: transom_has_cuda, transom_set_interrupt, transom_version
  use transom_redistributions, only: transom_redistribution
  use transom_views, only: transom_at, transom_box, transom_device_view, transom_extents, &
      transom_permute, transom_reshape, transom_select, transom_slice, transom_view, &
      transom_view_of, transom_view_of_components, transom_view_of_pointer
  implicit none (type, external)
  public
end module transom
