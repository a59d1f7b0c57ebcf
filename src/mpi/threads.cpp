#include "mpi/threads.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <string>

namespace transom::detail {
namespace {

/// Lists a thread as the library's until it ends.
class Badge {
 public:
  Badge() {
    const std::scoped_lock lock(all().mutex);
    all().ids.insert(this_thread_id());
  }
  Badge(const Badge&) = delete;
  Badge& operator=(const Badge&) = delete;
  ~Badge() {
    const std::scoped_lock lock(all().mutex);
    all().ids.erase(this_thread_id());
  }

  [[nodiscard]] static bool is_worn_by(ThreadId id) {
    const std::scoped_lock lock(all().mutex);
    return all().ids.contains(id);
  }

 private:
  struct Wearers {
    std::mutex mutex;
    std::set<ThreadId> ids;
  };

  /// Never destroyed, as a thread may outlast the statics.
  static Wearers& all() {
    static auto* const wearers = new Wearers;
    return *wearers;
  }
};

}  // namespace

ThreadId this_thread_id() noexcept {
  thread_local const ThreadId id = gettid();
  return id;
}

void become_library_thread(const char* role) {
  thread_local const Badge badge;
  std::array<char, 16> name{};  // all that Linux keeps
  std::snprintf(name.data(), name.size(), "transom-%s", role);
  static_cast<void>(pthread_setname_np(pthread_self(), name.data()));
}

std::optional<std::vector<ListedThread>> list_threads() {
  namespace fs = std::filesystem;
  std::vector<ListedThread> threads;
  std::error_code failure;
  for (fs::directory_iterator task("/proc/self/task", failure); task != fs::directory_iterator();
       task.increment(failure)) {
    std::string line;  // "ID (NAME) STATE ...", unless it has just ended
    std::getline(std::ifstream(task->path() / "stat"), line);
    const std::size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos) continue;
    const ThreadId id = std::stoi(line);
    if (Badge::is_worn_by(id)) continue;
    const char state = line[name_end + 2];
    threads.push_back({id, state == 'R' || state == 'D'});
  }
  return failure || threads.empty() ? std::nullopt : std::optional(threads);
}

}  // namespace transom::detail
