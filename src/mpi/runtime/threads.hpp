/// \file
/// The threads of this process, as the system sees them.
#pragma once

#include <transom/export.hpp>

#include <sys/types.h>

#include <span>

namespace transom::detail {

using ThreadId = pid_t;

[[nodiscard]] ThreadId this_thread_id() noexcept;

/// Names the calling thread "transom-<role>" for debuggers, and marks it as not the application's.
TRANSOM_EXPORT void become_library_thread(const char* role);

/// Has every thread of the process pass a memory barrier, so that they need none of their own. It
/// may be called only if the system has that.
[[nodiscard]] bool has_process_barrier() noexcept;
void process_barrier();

/// Whether the application may have threads besides these. The library's own do not count, nor do
/// sleeping ones that MPI, its network libraries or CUDA have started. In doubt it is true.
[[nodiscard]] bool has_other_threads(std::span<const ThreadId> known);

}  // namespace transom::detail
