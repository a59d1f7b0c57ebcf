#pragma once

#include "cuda/area/device_area_impl.hpp"
#include "cuda/runtime/memory_type.hpp"
#include "cuda/transport/staging/control_message.hpp"

#include <optional>

namespace transom::detail::gpu {

/// Finds out how one call of a stream engine reaches its operands. What does
/// not fit throws InvalidArgument.
class OperandResolver {
 public:
  OperandResolver(const char* operation, const AreaImpl& host, const DeviceAreaImpl& area,
                  DeviceContext& context)
      : operation_(operation), host_(host), area_(area), context_(context) {}

  /// Throws if the list is in device memory.
  void check_indices(const IndexList& indices) const;

  /// How to name the buffer if it has to be staged. Otherwise it gives `ptr` an address in this
  /// process.
  [[nodiscard]] std::optional<RemoteBufferId> resolve(GlobalPtr& ptr) const;

  /// Of a side that has such an address, and of which `bounds` is copied.
  [[nodiscard]] MemoryType memory_type(const GlobalPtr& ptr, const CopyPlan::Bounds& bounds) const;

 private:
  const char* operation_;
  const AreaImpl& host_;
  const DeviceAreaImpl& area_;
  DeviceContext& context_;
};

}  // namespace transom::detail::gpu
