#pragma once

#include <transom/export.hpp>

#include <mpi.h>

namespace transom {

/// Makes the GPU nearest to this rank's processors the current device, and returns its number. A
/// node's ranks are spread evenly over its GPUs, so a rank may get a more distant GPU that is free.
/// Collective over `comm`. Throws CudaError on every rank if any rank sees no GPU.
TRANSOM_EXPORT int use_nearest_device(MPI_Comm comm);

}  // namespace transom
