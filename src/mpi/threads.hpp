/// \file
/// The threads of this process, as the system sees them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

namespace transom::detail {

using ThreadId = pid_t;

[[nodiscard]] ThreadId this_thread_id() noexcept;

/// Names the calling thread "transom-<role>" for debuggers, and leaves it out of `list_threads`.
void become_library_thread(const char* role);

struct ListedThread {
  ThreadId id;
  bool is_running;  ///< Or ready to, or waiting for a disk.
};

/// Nothing if the system does not say.
[[nodiscard]] std::optional<std::vector<ListedThread>> list_threads();

}  // namespace transom::detail
