#include "mpi/plan/comm_graph.hpp"

namespace transom::detail::halo {

void CommGraph::set_peer_offsets() noexcept {
  std::array<std::size_t, 2> next{};
  for (Peer& peer : peers) {
    peer.first = next;
    for (const Direction direction : {outward, inward}) next[direction] += peer.cells[direction];
  }
}

std::vector<std::uint64_t> CommGraph::list(Direction direction) const {
  if (blocks[direction].empty()) return lists[direction];
  Cell extents{1, 1, 1, 1};
  for (std::size_t i = 0; i < shape.size(); ++i) extents[position(i)] = shape[i];

  std::vector<std::uint64_t> all(cells(direction));
  for (const CellBox& block : blocks[direction]) {
    std::uint64_t* next = &all[peers[block.peer].first[direction] + block.first];
    const auto descend = [&](const auto& self, std::size_t axis, std::uint64_t outer) -> void {
      if (axis == extents.size()) return void(*next++ = outer);
      for (std::size_t i = 0; i < block.extent[axis]; ++i) {
        self(self, axis + 1, outer * extents[axis] + block.start[axis] + i);
      }
    };
    descend(descend, 0, 0);
  }
  return all;
}

}  // namespace transom::detail::halo
