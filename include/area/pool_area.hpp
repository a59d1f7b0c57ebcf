#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace transom {

/// For building a PoolArea.
struct PoolAreaOptions {
  /// The most that the pool takes from its upstream area, rounding included.
  std::size_t limit = SIZE_MAX;
};

/// Buffers carved out of a few large ones of another area, which it keeps alive. Up to 1 MiB, a
/// size is rounded up by at most a quarter, and a dropped block waits for the next one of that
/// size. Larger ones join their free neighbours at once, and all do before the pool would grow by
/// much.
///
/// It never touches the memory, so that may be a device's; but it knows no streams, and reuses a
/// block at once. See DevicePoolArea.
class TRANSOM_EXPORT PoolArea final : public Area {
 public:
  /// Takes nothing from `upstream` until the first buffer is asked for.
  template <std::derived_from<Area> Upstream>
  explicit PoolArea(Upstream& upstream, const PoolAreaOptions& options = {})
      : Area(over(upstream, options)) {}

  /// What it holds of the upstream area, in use or not.
  [[nodiscard]] std::size_t bytes_reserved() const;

  /// Gives back the large blocks that hold no buffer.
  void trim();

 private:
  [[nodiscard]] static std::shared_ptr<MemorySource> over(Area& upstream,
                                                          const PoolAreaOptions& options);
};

}  // namespace transom
