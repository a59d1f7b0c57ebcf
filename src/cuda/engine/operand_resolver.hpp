#pragma once

#include "cuda/area/device_area_impl.hpp"
#include "cuda/runtime/memory_type.hpp"
#include "cuda/transport/staging/control_message.hpp"

#include <transom/area/signal.hpp>

#include <optional>

namespace transom::detail::gpu {

/// Checks the arguments of one call of a stream engine, and finds out how to reach them. What does
/// not fit throws InvalidArgument.
class OperandResolver {
 public:
  OperandResolver(const char* operation, const AreaImpl& host, const DeviceAreaImpl& area,
                  DeviceContext& context)
      : operation_(operation), host_(host), area_(area), context_(context) {}

  /// Throws unless the engine can take it as a side of a copy.
  void check(const ViewDescriptor& side) const;

  /// How to name the buffer if it has to be staged. Otherwise it gives `ptr` an address in this
  /// process.
  [[nodiscard]] std::optional<RemoteBufferId> resolve(GlobalPtr& ptr) const;

  /// Of a side that has such an address, and of which `bounds` is copied.
  [[nodiscard]] MemoryType memory_type(const GlobalPtr& ptr, const CopyPlan::Bounds& bounds) const;

  [[nodiscard]] SignalState& signal_state(const Signal& signal) const;

 private:
  const char* operation_;
  const AreaImpl& host_;
  const DeviceAreaImpl& area_;
  DeviceContext& context_;
};

}  // namespace transom::detail::gpu
