#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

namespace transom {

/// A GPU's own memory, by `cudaMalloc`. Allocating and dropping may each wait for the whole device;
/// in a loop, use a DevicePoolArea.
class TRANSOM_EXPORT DeviceArea final : public Area {
 public:
  /// On the current device. Throws CudaError if there is no GPU.
  DeviceArea();

  /// On that one. Throws CudaError if there is no such GPU.
  explicit DeviceArea(int device);
};

}  // namespace transom
