/// \file
/// The threads of this process, as the system sees them.
#pragma once

#include <transom/export.hpp>

#include <sys/types.h>

#include <span>

namespace transom::detail {

using ThreadId = pid_t;

[[nodiscard]] ThreadId this_thread_id() noexcept;

/// Names the calling thread "transom-<role>" for debuggers, and marks it as the library's own.
TRANSOM_EXPORT void become_library_thread(const char* role);

/// `process_barrier` makes every thread of the process pass a memory barrier (by `membarrier`), so
/// that they need none of their own. It may be called only if `has_process_barrier`.
[[nodiscard]] bool has_process_barrier() noexcept;
void process_barrier();

/// Whether the application may have threads besides the `known` ones. The library's own do not
/// count, nor do sleeping ones of MPI, its network libraries or CUDA. In doubt it returns true.
[[nodiscard]] bool has_other_threads(std::span<const ThreadId> known);

}  // namespace transom::detail
