// Preloaded, this makes an MPI whose neighbourhood collective never returns.
#include <mpi.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-identifier-naming,readability-named-parameter)
extern "C" int MPI_Ineighbor_alltoallv(const void*, const int*, const int*, MPI_Datatype, void*,
                                       const int*, const int*, MPI_Datatype, MPI_Comm,
                                       MPI_Request*) {
  for (;;) pause();
}
