#include "mpi/plan/comm_graph.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace transom::detail::plan {
namespace {

void set_offsets(std::span<Peer> peers) noexcept {
  std::array<std::size_t, 2> next{};
  for (Peer& peer : peers) {
    peer.first = next;
    for (const Role role : {root, leaf}) next[role] += peer.cells[role];
  }
}

void move_to_local(CommGraph& graph, int rank) {
  for (const Role role : {root, leaf}) {
    std::size_t pair = 0;
    for (const CellSet& set : graph.sets[role]) {
      if (set.rank != rank) continue;
      if (role == root) graph.local.emplace_back();
      graph.local.at(pair++)[role] = set;
    }
    std::erase_if(graph.sets[role], [=](const CellSet& set) { return set.rank == rank; });
  }
}

}  // namespace

std::vector<std::uint64_t> CommGraph::flat_indices(Role role) const {
  Cell extents{1, 1, 1, 1};
  for (std::size_t i = 0; i < shapes[role].size(); ++i) extents[position(i)] = shapes[role][i];

  std::vector<std::uint64_t> all(total_cells(peers, role));
  for (const CellSet& set : sets[role]) {
    std::uint64_t* next = &all[peers[set.peer].first[role] + set.first];
    const auto descend = [&](const auto& self, std::size_t axis, std::uint64_t outer) -> void {
      if (axis == extents.size()) return void(*next++ = outer);
      for (std::size_t i = 0; i < set.extent[axis]; ++i) {
        self(self, axis + 1, outer * extents[axis] + set.start[axis] + i);
      }
    };
    set.is_listed ? void(std::ranges::copy(places(role, set), next)) : descend(descend, 0, 0);
  }
  return all;
}

void assign_peers(std::span<CommGraph> graphs, std::optional<int> local_rank) {
  std::set<int> ranks;
  for (CommGraph& graph : graphs) {
    if (local_rank) move_to_local(graph, *local_rank);
    for (const std::vector<CellSet>& sets : graph.sets) {
      for (const CellSet& set : sets) ranks.insert(set.rank);
    }
  }
  for (CommGraph& graph : graphs) {
    for (const int rank : ranks) graph.peers.push_back({rank});
    for (const Role role : {root, leaf}) {
      for (CellSet& set : graph.sets[role]) {
        const auto peer = std::ranges::lower_bound(graph.peers, set.rank, {}, &Peer::rank);
        set.peer = static_cast<std::size_t>(peer - graph.peers.begin());
        set.first = std::exchange(peer->cells[role], peer->cells[role] + set.size());
      }
    }
    set_offsets(graph.peers);
  }
}

std::vector<Peer> merge_peers(std::span<const CommGraph> graphs) {
  std::vector<Peer> peers = graphs.front().peers;
  for (const CommGraph& graph : graphs) {
    for (std::size_t i = 0; i < peers.size(); ++i) {
      for (const Role role : {root, leaf})
        peers[i].cells[role] = std::max(peers[i].cells[role], graph.peers[i].cells[role]);
    }
  }
  set_offsets(peers);
  return peers;
}

}  // namespace transom::detail::plan
