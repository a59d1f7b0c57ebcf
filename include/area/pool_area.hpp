#pragma once

#include <transom/area/area.hpp>
#include <transom/export.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace transom {

/// The options of a PoolArea.
struct PoolAreaOptions {
  /// The most bytes that the pool takes from its upstream area, rounding included.
  std::size_t limit = SIZE_MAX;
};

/// Divides a few large blocks from an upstream area into buffers, and keeps that area alive. Sizes
/// of up to 1 MiB are rounded up by at most a quarter, and cached for reuse when freed. Larger
/// buffers merge with adjacent free space at once, and cached ones before the pool would grow much.
///
/// The pool never touches the memory, so the upstream area may be a device's. But it reuses memory
/// at once, without regard to streams; see DevicePoolArea.
class TRANSOM_EXPORT PoolArea final : public Area {
 public:
  /// Takes nothing from `upstream` until the first allocation.
  template <std::derived_from<Area> Upstream>
  explicit PoolArea(Upstream& upstream, const PoolAreaOptions& options = {})
      : Area(over(upstream, options)) {}

  /// The bytes that the pool holds of the upstream area, in use or not.
  [[nodiscard]] std::size_t bytes_reserved() const;

  /// Returns the blocks that hold no buffer to the upstream area.
  void trim();

 private:
  [[nodiscard]] static std::shared_ptr<MemorySource> over(Area& upstream,
                                                          const PoolAreaOptions& options);
};

}  // namespace transom
