#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

namespace transom {

/// Page-locked host memory from `cudaHostAlloc`, which every GPU copies to and from at full speed.
/// Allocating and freeing may each wait for the whole device.
class TRANSOM_EXPORT PinnedArea final : public Area {
 public:
  /// Throws CudaError if there is no GPU.
  PinnedArea();
};

}  // namespace transom
