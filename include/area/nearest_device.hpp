#pragma once

#include <transom/export.hpp>

#include <mpi.h>

namespace transom {

/// Makes the GPU nearest to this rank's processors the current device, and returns its number. The
/// ranks of a node share out its GPUs evenly, so one may get a farther GPU that is free. Collective
/// over `comm`. Throws CudaError on every rank if any sees no GPU.
TRANSOM_EXPORT int use_nearest_device(MPI_Comm comm);

}  // namespace transom
