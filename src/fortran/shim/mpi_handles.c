// Converts MPI's handles, which only C can do.
#include "shim.h"

#include <string.h>

int transom_f_area_comm(const transom_area* area, MPI_Fint* comm) {
  MPI_Comm handle = MPI_COMM_NULL;
  TRY(transom_area_comm(area, &handle));
  *comm = MPI_Comm_c2f(handle);
  return 0;
}

int transom_f_buffer_window(const transom_buffer* buffer, int rank, MPI_Fint* window,
                            int64_t* displacement) {
  MPI_Win handle = MPI_WIN_NULL;
  MPI_Aint place = 0;
  TRY(transom_buffer_window(buffer, rank, &handle, &place));
  *window = MPI_Win_c2f(handle);
  *displacement = place;
  return 0;
}

int transom_f_wait_mpi(transom_engine* engine, MPI_Fint* request, MPI_Fint* status) {
  MPI_Request handle = MPI_Request_f2c(*request);
  MPI_Status outcome;
  memset(&outcome, 0, sizeof outcome);
  TRY(transom_wait_mpi(engine, &handle, &outcome));
  *request = MPI_Request_c2f(handle);
  if (MPI_Status_c2f(&outcome, status) == MPI_SUCCESS) return 0;
  return transom_f_repeat(TRANSOM_ERROR_MPI, "transom: MPI_Status_c2f failed");
}
