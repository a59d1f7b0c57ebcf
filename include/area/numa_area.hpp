#pragma once

#include <transom/area/area.hpp>
#include <transom/area/placement.hpp>
#include <transom/export.hpp>
#include <transom/layout/view.hpp>

#include <span>
#include <vector>

namespace transom {

/// The host's memory, on chosen NUMA nodes. Each buffer takes whole pages and a few system calls;
/// for small ones, put a PoolArea over it.
class TRANSOM_EXPORT NumaArea final : public Area {
 public:
  /// Throws InvalidArgument if a node does not exist, and Error if the system forbids the binding.
  explicit NumaArea(const Placement& placement = {}, Pages pages = Pages::ordinary);

  /// The nodes that the placement came to, ascending.
  [[nodiscard]] std::vector<unsigned> nodes() const;

  /// The nodes that a buffer's pages are on now, ascending. A page is nowhere until it is touched.
  /// Throws InvalidArgument if the buffer is another area's.
  template <Element T>
  [[nodiscard]] std::vector<unsigned> nodes_of(const Buffer<T>& buffer) const {
    return locate(std::as_bytes(buffer.span()));
  }

 private:
  [[nodiscard]] std::vector<unsigned> locate(std::span<const std::byte> memory) const;
};

}  // namespace transom
