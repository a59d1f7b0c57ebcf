// Each index has a home rank, by a hash. Owners register their cells there, and others ask there
// for their ghosts. No rank ever holds more than its share of the mesh.
#include "core/copy/copy_plan.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/sparse_all_to_all.hpp"
#include "mpi/plan/comm_graph.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <functional>
#include <map>

namespace transom::detail::halo {
namespace {

/// What the ranks tell each other of one cell. Each step fills in more.
struct Entry {
  std::int64_t index = 0;
  std::uint64_t owned_at = 0;  // in the owner's fields
  std::uint64_t ghost_at = 0;  // in the reader's
  int owner = 0;
  int reader = 0;
};

/// Runs of indices share a home, so that a rank with compact cells talks to few others.
int home_of(std::int64_t index, int ranks) {
  const std::uint64_t mixed = (static_cast<std::uint64_t>(index) >> 8U) * 0x9e3779b97f4a7c15U;
  return static_cast<int>((mixed >> 32U) * static_cast<std::uint64_t>(ranks) >> 32U);
}

/// Runs on the home rank, and gives each ghost its owner.
void look_up(std::vector<Entry> owned, std::vector<Entry>& ghosts) {
  std::ranges::stable_sort(owned, {}, &Entry::index);
  if (const auto twice = std::ranges::adjacent_find(owned, {}, &Entry::index);
      twice != owned.end()) {
    throw InvalidArgument(concat("index ", twice->index, " of the mesh is owned by rank ",
                                 twice[0].owner, " (entry ", twice[0].owned_at, ") and by rank ",
                                 twice[1].owner, " (entry ", twice[1].owned_at, ")"));
  }
  for (Entry& ghost : ghosts) {
    const auto found = std::ranges::lower_bound(owned, ghost.index, {}, &Entry::index);
    if (found == owned.end() || found->index != ghost.index) {
      throw InvalidArgument(concat("rank ", ghost.reader, " has index ", ghost.index,
                                   " as a ghost, but no rank owns it"));
    }
    ghost.owner = found->owner;
    ghost.owned_at = found->owned_at;
  }
}

/// Collective. This rank's ghosts, each with its owner.
std::vector<Entry> find_owners(const Team& team, const Mesh& mesh) {
  std::vector<Entry> owned;
  std::vector<Entry> ghosts;
  all_or_none(team, [&] {
    for (std::size_t i = 0; i < mesh.owned.size(); ++i) {
      owned.push_back(
          {.index = index_at(Access::inside(mesh.owned), i), .owned_at = i, .owner = team.rank()});
    }
    for (std::size_t i = 0; i < mesh.ghosts.size(); ++i) {
      ghosts.push_back({.index = index_at(Access::inside(mesh.ghosts), i),
                        .ghost_at = mesh.owned.size() + i,
                        .reader = team.rank()});
    }
  });
  const auto home = [&](const Entry& entry) { return home_of(entry.index, team.size()); };
  owned = sparse_all_to_all(team, owned, home);
  ghosts = sparse_all_to_all(team, ghosts, home);
  all_or_none(team, [&] { look_up(std::move(owned), ghosts); });
  return sparse_all_to_all(team, ghosts, std::mem_fn(&Entry::reader));
}

}  // namespace

CommGraph plan(const Team& team, const Mesh& mesh) {
  std::vector<Entry> ghosts = find_owners(team, mesh);
  std::ranges::sort(ghosts, {},
                    [](const Entry& ghost) { return std::pair(ghost.owner, ghost.ghost_at); });

  CommGraph graph;
  graph.shape = {mesh.owned.size() + mesh.ghosts.size()};
  std::map<int, std::array<std::size_t, 2>> cells;
  for (const Entry& ghost : ghosts) {
    ++cells[ghost.owner][inward];
    graph.lists[inward].push_back(ghost.ghost_at);
  }
  for (const Entry& wanted : sparse_all_to_all(team, ghosts, std::mem_fn(&Entry::owner))) {
    ++cells[wanted.reader][outward];
    graph.lists[outward].push_back(wanted.owned_at);
  }
  for (const auto& [rank, counts] : cells) graph.peers.push_back({rank, counts});
  graph.set_peer_offsets();
  return graph;
}

}  // namespace transom::detail::halo
