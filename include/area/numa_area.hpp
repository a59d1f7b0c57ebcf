#pragma once

#include <transom/area/area.hpp>
#include <transom/area/placement.hpp>
#include <transom/export.hpp>
#include <transom/layout/view.hpp>

#include <span>
#include <vector>

namespace transom {

/// Host memory on chosen NUMA nodes. Each buffer takes whole pages and a few system calls, so put a
/// PoolArea on top for small buffers.
class TRANSOM_EXPORT NumaArea final : public Area {
 public:
  /// Throws InvalidArgument if a node does not exist, and Error if the system forbids the binding.
  explicit NumaArea(const Placement& placement = {}, Pages pages = Pages::ordinary);

  /// The nodes that were chosen for the placement, ascending.
  [[nodiscard]] std::vector<unsigned> nodes() const;

  /// The nodes that hold the pages of `buffer` that have been touched, ascending. Throws
  /// InvalidArgument if the buffer belongs to another area.
  template <Element T>
  [[nodiscard]] std::vector<unsigned> nodes_of(const Buffer<T>& buffer) const {
    return locate(std::as_bytes(buffer.span()));
  }

 private:
  [[nodiscard]] std::vector<unsigned> locate(std::span<const std::byte> memory) const;
};

}  // namespace transom
