#include "cuda/plan/cell_tables.hpp"

#include "core/util/arithmetic.hpp"
#include "mpi/comm/collectives.hpp"

#include <algorithm>
#include <unordered_map>

namespace transom::detail::plan {
namespace {

static_assert(gpu::cell_axes == max_grid_axes);

/// What goes to the device for one role of one graph. `places` is still an offset in the list.
struct HostTables {
  [[nodiscard]] std::size_t bytes() const {
    return std::span(boxes).size_bytes() + std::span(links).size_bytes() +
           align_up(places.size_bytes(), alignof(gpu::CellBox));
  }

  std::vector<gpu::CellBox> boxes;
  std::vector<std::uint64_t> links;
  std::span<const Place> places;
};

constexpr std::uintptr_t no_list = UINTPTR_MAX;

std::vector<gpu::CellBox> boxes_of(const CommGraph& graph, Role role, std::span<const Peer> peers) {
  std::vector<gpu::CellBox> boxes;
  for (const CellSet& set : graph.sets[role]) {
    if (set.size() == 0) continue;
    gpu::CellBox& box = boxes.emplace_back();
    box.position = position_of(graph, role, set);
    std::ranges::copy(set.start, box.start);
    std::ranges::copy(set.extent, box.extent);
    box.places = set.is_listed ? set.start.back() * sizeof(Place) : no_list;
    box.peer = set.peer;
    box.message_start = peers[set.peer].first[role];
    box.message_cells = peers[set.peer].cells[role];
    box.in_message = set.first;
  }
  std::ranges::sort(boxes, {}, &gpu::CellBox::position);
  return boxes;
}

/// Returns nothing if no cell repeats; see `is_later_arrival`.
std::vector<std::uint64_t> links_of(const std::vector<std::uint64_t>& cells) {
  std::vector<std::uint64_t> links(cells.size());
  std::unordered_map<std::uint64_t, std::size_t> latest;
  for (std::size_t position = 0; position < cells.size(); ++position) {
    const auto [known, is_first] = latest.try_emplace(cells[position], position);
    if (is_first) continue;
    links[std::exchange(known->second, position)] |= position;
    links[position] = gpu::is_later_arrival;
  }
  if (latest.size() == cells.size()) links.clear();
  return links;
}

/// Moves `address` past what it has written.
CellTables::Cells upload(gpu::StreamContext& stream, HostTables& tables, std::uintptr_t& address) {
  const auto append = [&](auto values) {
    stream.copy_aside(address, address_of(values.data()), values.size_bytes(), destination);
    return std::exchange(address, align_up(address + values.size_bytes(), alignof(gpu::CellBox)));
  };
  const std::uintptr_t places = append(tables.places);
  for (gpu::CellBox& box : tables.boxes)
    box.places = box.places == no_list ? 0 : places + box.places;
  return {append(std::span(tables.boxes)), static_cast<std::uint32_t>(tables.boxes.size()),
          tables.links.empty() ? 0 : append(std::span(tables.links))};
}

}  // namespace

CellTables::CellTables(gpu::StreamEngineImpl& engine, const Pattern& pattern,
                       std::span<const Peer> peers) {
  const char* const name = pattern.kind.run.text();
  const Team& team = engine.host()->context(name).team;
  std::vector<std::array<HostTables, 2>> on_host;
  std::size_t bytes = 0;
  all_or_none(team, [&] {
    for (const CommGraph& graph : pattern.graphs) {
      auto& tables = on_host.emplace_back();
      for (const Role role : {root, leaf})
        tables[role] = {boxes_of(graph, role, peers), {}, graph.lists[role]};
      if (pattern.kind.is_halo) tables[root].links = links_of(graph.flat_indices(root));
      bytes += tables[root].bytes() + tables[leaf].bytes();
    }
  });
  memory_ = engine.area()->allocate(
      engine.host(), {calls::device_allocate, bytes, 1, 1, {.name = pattern.kind.noun}});
  all_or_none(team, [&] {
    engine.enqueue(name, {}, [&](gpu::StreamContext& stream) {
      std::uintptr_t address = memory_->block->piece.address;
      for (auto& tables : on_host)
        cells_.push_back(
            {upload(stream, tables[root], address), upload(stream, tables[leaf], address)});
    });
  });
}

}  // namespace transom::detail::plan
