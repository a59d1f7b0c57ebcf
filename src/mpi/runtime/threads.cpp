#include "mpi/runtime/threads.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/helper_threads.hpp"

#include <transom/error.hpp>

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>

namespace transom::detail {
namespace {

/// Lists a thread as the library's until it ends.
class InternalThreadTag {
 public:
  InternalThreadTag() {
    const std::scoped_lock lock(all().mutex);
    all().ids.insert(this_thread_id());
  }
  InternalThreadTag(const InternalThreadTag&) = delete;
  InternalThreadTag& operator=(const InternalThreadTag&) = delete;
  ~InternalThreadTag() {
    const std::scoped_lock lock(all().mutex);
    all().ids.erase(this_thread_id());
  }

  [[nodiscard]] static bool is_internal(ThreadId id) {
    const std::scoped_lock lock(all().mutex);
    return all().ids.contains(id);
  }

 private:
  struct InternalThreads {
    std::mutex mutex;
    std::set<ThreadId> ids;
  };

  /// Never destroyed, as a thread may outlast the statics.
  static InternalThreads& all() {
    static auto* const threads = new InternalThreads;
    return *threads;
  }
};

}  // namespace

ThreadId this_thread_id() noexcept {
  thread_local const ThreadId id = gettid();
  return id;
}

void become_library_thread(const char* role) {
  thread_local const InternalThreadTag tag;
  std::array<char, 16> name{};  // all that Linux keeps
  std::snprintf(name.data(), name.size(), "transom-%s", role);
  static_cast<void>(pthread_setname_np(pthread_self(), name.data()));
}

bool has_process_barrier() noexcept {
  static const long offered = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
  return offered > 0 && (offered & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

void process_barrier() {
  // Registering takes milliseconds, which a process that never needs this should not pay.
  static const long registered =
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
  if (registered != 0 || syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
    throw Error("membarrier failed: " + system_error_text(errno));
  }
}

bool has_other_threads(std::span<const ThreadId> known) {
  namespace fs = std::filesystem;
  std::error_code failure;
  for (fs::directory_iterator task("/proc/self/task", failure); task != fs::directory_iterator();
       task.increment(failure)) {
    const ThreadId id = std::stoi(task->path().filename());
    if (std::ranges::count(known, id) == 0 && !InternalThreadTag::is_internal(id) &&
        !is_idle_helper(id)) {
      return true;
    }
  }
  return static_cast<bool>(failure);
}

}  // namespace transom::detail
