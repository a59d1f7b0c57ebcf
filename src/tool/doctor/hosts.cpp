#include "tool/doctor/hosts.hpp"

#include "core/numa/topology.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/sparse_all_to_all.hpp"
#include "mpi/runtime/node_memory.hpp"
#include "tool/doctor/checks.hpp"

#include <sstream>

namespace transom::doctor {
namespace {

Hardware query_hardware(const detail::Team& team) {
  Hardware found;
  std::error_code error;
  const auto space = std::filesystem::space(detail::shm_directory(), error);
  found.shm_free_bytes = error ? 0 : space.available;
  const detail::MemoryLimit room = detail::memory_limit_for_window(team.node_ranks().size());
  found.window_room_bytes = room.bytes;
  found.window_limit = room.limit;
  const auto topology = detail::Topology::shared();
  for (const hwloc_obj* node : topology->all_of(HWLOC_OBJ_NUMANODE)) {
    found.numa_nodes.push_back({node->os_index, node->attr->numanode.local_memory});
  }
  try {
    found.gpus = list_gpus();
  } catch (const CudaError& absent) {
    found.why_no_gpu = detail::without_prefix(absent.what());
  }
  return found;
}

}  // namespace

std::vector<Host> gather_hosts(const detail::Team& team) {
  std::string own;
  detail::all_or_none(team, [&] {
    if (team.node_rank() != 0) return;
    own = nlohmann::json(query_hardware(team))
              .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  });
  const auto all =
      detail::sparse_all_to_all(team, std::vector(own.begin(), own.end()), [](char) { return 0; });
  std::istringstream documents(std::string(all.begin(), all.end()));
  std::vector<Host> hosts;
  for (tool::Node& node : tool::gather_node_map(team)) {
    nlohmann::json hardware;
    documents >> hardware;
    hosts.push_back({std::move(node), hardware.get<Hardware>()});
  }
  return hosts;
}

}  // namespace transom::doctor
