#pragma once

#include "core/numa/topology.hpp"

#include <transom/area/placement.hpp>
#include <transom/export.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail {

/// The nodes that `placement` selects for a thread on `processor`, ascending. Throws
/// InvalidArgument if it names no node, or one that does not exist.
[[nodiscard]] TRANSOM_EXPORT std::vector<unsigned> choose_nodes(const Topology& topology,
                                                                const Placement& placement,
                                                                unsigned processor);

/// A placement, resolved to nodes for the thread that creates it. Any thread may use it.
class TRANSOM_EXPORT Binding {
 public:
  Binding(std::shared_ptr<const Topology> topology, const Placement& placement);

  [[nodiscard]] const std::vector<unsigned>& nodes() const noexcept { return nodes_; }

  /// Binds whole pages, and migrates those already touched. Throws Error if the system forbids it.
  void apply(std::span<std::byte> memory) const;

  /// The nodes that hold the pages that have been touched.
  [[nodiscard]] std::vector<unsigned> locate(std::span<const std::byte> memory) const;

 private:
  std::shared_ptr<const Topology> topology_;
  Policy policy_;
  std::vector<unsigned> nodes_;
};

}  // namespace transom::detail
