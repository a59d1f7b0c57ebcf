// Preloaded, this makes an MPI whose puts lose their last byte, or with TEST_HANG never return.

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
