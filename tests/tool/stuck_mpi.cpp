// Preloaded, this makes an MPI whose neighbourhood collective never returns.
// With TEST_NO_WINDOW, neither does MPI_Win_allocate.

#include "support/environment.hpp"

#include <mpi.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-identifier-naming,readability-named-parameter)
extern "C" int MPI_Ineighbor_alltoallv(const void*, const int*, const int*, MPI_Datatype, void*,
                                       const int*, const int*, MPI_Datatype, MPI_Comm,
                                       MPI_Request*) {
  for (;;) pause();
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base,
                                MPI_Win* win) {
  while (transom::test::is_set("TEST_NO_WINDOW")) pause();
  return PMPI_Win_allocate(size, unit, info, comm, base, win);
}
