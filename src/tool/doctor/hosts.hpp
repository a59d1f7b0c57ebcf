#pragma once

#include "tool/doctor/doctor_report.hpp"

#include <nlohmann/json.hpp>

namespace transom::doctor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NumaNode, number, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hardware, shm_free_bytes, window_room_bytes, window_limit,
                                   numa_nodes, gpus, why_no_gpu)

/// Collective. Returns the hosts on rank 0, and nothing on the other ranks.
[[nodiscard]] std::vector<Host> gather_hosts(const detail::Team& team);

}  // namespace transom::doctor
