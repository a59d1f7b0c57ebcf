#pragma once

#include "cuda/area/device_area_impl.hpp"
#include "cuda/runtime/memory_type.hpp"
#include "cuda/transport/staging/control_message.hpp"

#include <transom/area/signal.hpp>

#include <optional>

namespace transom::detail::gpu {

/// Checks the arguments of one call of a stream engine, and finds out how to reach them. What does
/// not fit throws InvalidArgument.
class Locator {
 public:
  Locator(const char* operation, const AreaState& host, const DeviceState& area, Works& works)
      : operation_(operation), host_(host), area_(area), works_(works) {}

  /// Throws unless the engine can take it as a side of a copy.
  void check(const Region& side) const;

  /// How to name the buffer if it has to be staged. Otherwise it gives `place` an address in this
  /// process.
  [[nodiscard]] std::optional<FarBuffer> resolve(Place& place) const;

  /// Of a side that has such an address, and of which `bounds` is copied.
  [[nodiscard]] Residence residence(const Place& place, const CopyPlan::Bounds& bounds) const;

  [[nodiscard]] Tally& tally(const Signal& signal) const;

 private:
  const char* operation_;
  const AreaState& host_;
  const DeviceState& area_;
  Works& works_;
};

}  // namespace transom::detail::gpu
