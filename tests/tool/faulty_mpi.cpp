// Preloaded, this makes an MPI whose puts lose their last byte, or with TEST_HANG never return.
// With TEST_DEAF it cannot make a communicator, as if the hosts could not reach each other.

#include "support/environment.hpp"

#include <mpi.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Put(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at,
                       int far_count, MPI_Datatype far_type, MPI_Win win) {
  while (transom::test::is_set("TEST_HANG")) pause();
  const int lost = far_type == type ? 1 : 0;
  return PMPI_Put(data, count - lost, type, rank, at, far_count - lost, far_type, win);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  while (transom::test::is_set("TEST_DEAF")) pause();
  return PMPI_Comm_dup(comm, copy);
}
