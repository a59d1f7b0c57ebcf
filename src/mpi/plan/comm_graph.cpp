#include "mpi/plan/comm_graph.hpp"

namespace transom::detail::halo {

void Schedule::line_up_links() noexcept {
  std::array<std::size_t, 2> next{};
  for (Link& link : links) {
    link.first = next;
    for (const Way way : {outward, inward}) next[way] += link.cells[way];
  }
}

std::vector<std::uint64_t> Schedule::list(Way way) const {
  if (blocks[way].empty()) return lists[way];
  Cell extents{1, 1, 1, 1};
  for (std::size_t i = 0; i < shape.size(); ++i) extents[position(i)] = shape[i];

  std::vector<std::uint64_t> all(cells(way));
  for (const Block& block : blocks[way]) {
    std::uint64_t* next = &all[links[block.link].first[way] + block.first];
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
