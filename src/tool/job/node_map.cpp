#include "tool/job/node_map.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <sched.h>

#include <cstring>
#include <map>

namespace transom::tool {
namespace {

cpu_set_t allowed_processors() {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    std::memset(&allowed, 0xff, sizeof allowed);
  return allowed;
}

std::string cpu_list_text(const cpu_set_t& set) {
  std::string text;
  for (std::size_t first = 0; first < CPU_SETSIZE; ++first) {
    if (!CPU_ISSET(first, &set)) continue;
    std::size_t last = first;
    while (CPU_ISSET(last + 1, &set)) ++last;
    text += detail::concat(text.empty() ? "" : ",", first,
                           last > first ? detail::concat("-", last) : "");
    first = last;
  }
  return text;
}

}  // namespace

std::vector<Node> gather_node_map(const detail::Team& team) {
  struct RankInfo {
    std::array<char, 256> host;
    cpu_set_t processors;
    int node_leader;
  };
  RankInfo own{{}, allowed_processors(), team.node_ranks().front()};
  detail::host_name().copy(own.host.data(), own.host.size() - 1);
  std::vector<RankInfo> all(team.rank() == 0 ? static_cast<std::size_t>(team.size()) : 0);
  TRANSOM_MPI(MPI_Gather, &own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, 0,
              team.comm());

  std::vector<Node> nodes;
  std::vector<cpu_set_t> used;
  std::map<int, std::size_t> node_indices;
  for (int rank = 0; const RankInfo& one : all) {
    const auto [entry, is_new] = node_indices.try_emplace(one.node_leader, nodes.size());
    if (is_new) nodes.push_back({one.host.data(), {}});
    used.resize(nodes.size());
    cpu_set_t& on_node = used[entry->second];
    CPU_OR(&on_node, &on_node, &one.processors);
    nodes[entry->second].processors = static_cast<std::size_t>(CPU_COUNT(&on_node));
    nodes[entry->second].ranks.push_back({rank++, cpu_list_text(one.processors)});
  }
  return nodes;
}

bool is_oversubscribed(const detail::Team& team) {
  cpu_set_t allowed = allowed_processors();
  TRANSOM_MPI(MPI_Allreduce, MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR,
              team.node());
  int oversubscribed =
      static_cast<std::size_t>(CPU_COUNT(&allowed)) < team.node_ranks().size() ? 1 : 0;
  TRANSOM_MPI(MPI_Allreduce, MPI_IN_PLACE, &oversubscribed, 1, MPI_INT, MPI_MAX, team.comm());
  return oversubscribed != 0;
}

}  // namespace transom::tool
