#pragma once

#include "mpi/runtime/threads.hpp"

namespace transom::detail {

/// Whether a thread of this process sleeps, and was started by MPI, by one of its network
/// libraries or by CUDA. False wherever the system does not say.
[[nodiscard]] bool is_idle_helper(ThreadId thread);

}  // namespace transom::detail
