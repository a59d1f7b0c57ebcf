#pragma once

#include "cuda/engine/stream_engine_impl.hpp"
#include "mpi/plan/pattern.hpp"

#include <transom/area/shared_buffer.hpp>

#include <span>
#include <vector>

namespace transom::detail::plan {

/// A halo's cells as lists of indices, so that one kernel moves a field's cells for all peers.
class DeviceLists {
 public:
  /// Cells of a field, and the row of each in a box of messages. These are positions in the lists.
  struct Stretch {
    std::size_t count;
    std::size_t cells;
    std::optional<std::size_t> rows;  ///< Not needed if they are all rows, in order.
  };

  /// Collective. `peers` says where each one's rows are. A redistribution gets no lists, as its
  /// boxes are few and large. The engine must be destroyed first, as its copies read the lists.
  void build(gpu::StreamEngineImpl& engine, const Pattern& pattern, std::span<const Peer> peers);

  [[nodiscard]] const Stretch& all(std::size_t graph, Role role) const {
    return graphs_[graph].all[role];
  }

  /// The same roots in rounds, each of which names a cell at most once. A cell's rows keep their
  /// order, so the sums are the same in every run.
  [[nodiscard]] std::span<const Stretch> rounds(std::size_t graph) const {
    return graphs_[graph].rounds;
  }

  /// The indices from a position on, for a side of a copy that is in such memory.
  [[nodiscard]] IndexList at(std::size_t position, gpu::MemoryType side) const;

 private:
  using Indices = std::vector<std::uint64_t>;

  struct OfGraph {
    std::array<Stretch, 2> all;
    std::vector<Stretch> rounds;
  };

  void add_graph(const CommGraph& graph, std::span<const Peer> peers);
  [[nodiscard]] std::vector<Stretch> add_rounds(const Indices& cells, const Indices& rows,
                                                const Stretch& all);
  [[nodiscard]] std::size_t append(const Indices& indices);

  std::vector<OfGraph> graphs_;
  Indices on_host_;
  SharedBuffer<std::uint64_t> on_device_;
};

}  // namespace transom::detail::plan
