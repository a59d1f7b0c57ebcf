#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

namespace transom {

/// Device memory from `cudaMalloc`. Allocating and freeing may each wait for the whole device, so
/// use a DevicePoolArea in a loop.
class TRANSOM_EXPORT DeviceArea final : public Area {
 public:
  /// Allocates on the current device. Throws CudaError if there is no GPU.
  DeviceArea();

  /// Allocates on `device`. Throws CudaError if there is no such GPU.
  explicit DeviceArea(int device);
};

}  // namespace transom
