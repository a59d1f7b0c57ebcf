#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

namespace transom {

/// Memory from `cudaMallocManaged`, which migrates between the host and the GPUs on demand.
/// Allocating and freeing may each wait for the whole device.
class TRANSOM_EXPORT ManagedArea final : public Area {
 public:
  /// Throws CudaError if there is no GPU.
  ManagedArea();
};

}  // namespace transom
