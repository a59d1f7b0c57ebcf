#include "mpi/threads.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

namespace transom::detail {

ThreadId this_thread_id() noexcept {
  thread_local const ThreadId id = gettid();
  return id;
}

void become_library_thread(const char* role) noexcept {
  std::array<char, 16> name{};  // all that Linux keeps
  std::snprintf(name.data(), name.size(), "transom-%s", role);
  // Unnamed, it counts as the application's, which only makes the roll call more careful.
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
    if (id != getpid() && line.find("(transom-") != std::string::npos) continue;
    const char state = line[name_end + 2];
    threads.push_back({id, state == 'R' || state == 'D'});
  }
  return failure || threads.empty() ? std::nullopt : std::optional(threads);
}

}  // namespace transom::detail
