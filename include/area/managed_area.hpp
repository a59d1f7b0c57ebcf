#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

namespace transom {

/// Memory that moves between the host and the GPUs on demand, by `cudaMallocManaged`. Allocating
/// and dropping may each wait for the whole device.
class TRANSOM_EXPORT ManagedArea final : public Area {
 public:
  /// Throws CudaError if there is no GPU.
  ManagedArea();
};

}  // namespace transom
