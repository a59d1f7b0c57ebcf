#pragma once

#include "cuda/engine/stream_engine_impl.hpp"
#include "cuda/stream/kernel/cells.hpp"
#include "mpi/plan/pattern.hpp"

#include <array>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail::plan {

/// A pattern's graphs in device memory, as the kernels of cells.hpp read them.
class CellTables {
 public:
  /// Where the cells of one role of one graph are described. These are device addresses.
  struct Cells {
    std::uintptr_t boxes = 0;
    std::uint32_t box_count = 0;
    std::uintptr_t links = 0;  ///< Only a halo's roots have any, and only if a cell repeats.
  };

  /// Collective. `peers` says where each one's message is.
  CellTables(gpu::StreamEngineImpl& engine, const Pattern& pattern, std::span<const Peer> peers);

  [[nodiscard]] const Cells& of(std::size_t graph, Role role) const { return cells_[graph][role]; }
  [[nodiscard]] const gpu::DeviceAllocation& memory() const noexcept { return *memory_; }

 private:
  std::vector<std::array<Cells, 2>> cells_;
  std::shared_ptr<gpu::DeviceAllocation> memory_;
};

/// The position of a set's first cell among those of its role.
[[nodiscard]] inline std::size_t position_of(const CommGraph& graph, Role role,
                                             const CellSet& set) {
  return graph.peers[set.peer].first[role] + set.first;
}

}  // namespace transom::detail::plan
