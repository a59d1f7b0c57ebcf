#include "cuda/plan/device_lists.hpp"

#include "mpi/comm/collectives.hpp"
#include "mpi/plan/copy_plans.hpp"

#include <transom/dma/detail/operands.hpp>

#include <unordered_map>

namespace transom::detail::plan {

void DeviceLists::build(gpu::StreamEngineImpl& engine, const Pattern& pattern,
                        std::span<const Peer> peers) {
  if (!pattern.kind.is_halo) return;
  const char* const name = pattern.kind.run.text();
  const Team& team = engine.host()->context(name).team;
  all_or_none(team, [&] {
    for (const CommGraph& graph : pattern.graphs) add_graph(graph, peers);
  });
  using Index = Indices::value_type;
  on_device_ = Access::make<SharedBuffer<Index>>(engine.area()->allocate(
      engine.host(),
      {calls::device_allocate, on_host_.size(), sizeof(Index), alignof(Index), {.name = "halo"}}));
  all_or_none(team, [&] {
    engine.submit(make_transfer({name}, on_device_.view(), view(on_host_), nullptr));
    engine.flush();  // a failure would skip this copy, but not the kernels that use the lists
  });
}

IndexList DeviceLists::at(std::size_t position, gpu::MemoryType side) const {
  const bool is_for_host = side == gpu::MemoryType::pageable;
  return as_indices((is_for_host ? on_host_.data() : on_device_.data()) + position);
}

void DeviceLists::add_graph(const CommGraph& graph, std::span<const Peer> peers) {
  OfGraph& lists = graphs_.emplace_back();
  for (const Role role : {root, leaf}) {
    const Indices cells = graph.flat_indices(role);
    Indices rows;
    for (std::size_t i = 0; i < peers.size(); ++i) {
      for (std::size_t row = 0; row < graph.peers[i].cells[role]; ++row)
        rows.push_back(peers[i].first[role] + row);
    }
    lists.all[role] = {cells.size(), append(cells), std::nullopt};
    if (rows.size() != total_cells(peers, role)) lists.all[role].rows = append(rows);
    if (role == root) lists.rounds = add_rounds(cells, rows, lists.all[root]);
  }
}

std::vector<DeviceLists::Stretch> DeviceLists::add_rounds(const Indices& cells, const Indices& rows,
                                                          const Stretch& all) {
  struct Round {
    Indices cells;
    Indices rows;
  };
  std::vector<Round> rounds;
  std::unordered_map<std::uint64_t, std::size_t> times_seen;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::size_t round = times_seen[cells[i]]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].cells.push_back(cells[i]);
    rounds[round].rows.push_back(rows[i]);
  }
  if (rounds.size() <= 1) return {all};

  std::vector<Stretch> stretches;
  stretches.reserve(rounds.size());
  for (const Round& round : rounds)
    stretches.push_back({round.cells.size(), append(round.cells), append(round.rows)});
  return stretches;
}

std::size_t DeviceLists::append(const Indices& indices) {
  on_host_.insert(on_host_.end(), indices.begin(), indices.end());
  return on_host_.size() - indices.size();
}

}  // namespace transom::detail::plan
