#pragma once

#include "mpi/comm/team.hpp"

#include <chrono>
#include <functional>

namespace transom::tool {

/// Starts MPI, runs `work` on all ranks, and ends MPI. Returns the exit code, which is a failure if
/// `work` returns false or throws. A Watchdog ends the job if starting or ending MPI takes much
/// longer than `time_limit`. `work` needs a watchdog of its own.
[[nodiscard]] int run_job(int thread_level, std::chrono::nanoseconds time_limit,
                          const std::function<bool(const detail::Team&)>& work);

}  // namespace transom::tool
