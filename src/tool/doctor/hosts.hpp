#pragma once

#include "tool/doctor/doctor_report.hpp"

namespace transom::doctor {

/// Collective. The hosts on rank 0, and nothing on the others.
[[nodiscard]] std::vector<Host> gather_hosts(const detail::Team& team);

}  // namespace transom::doctor
