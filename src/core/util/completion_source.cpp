#include "core/util/completion_source.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace transom::detail {
namespace {

struct Directory {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<Tracker>> by_serial;
  std::atomic<std::uint64_t> last_serial = 0;
};

/// Never destroyed, as an engine may have static storage.
Directory& directory() {
  static auto* const instance = new Directory;
  return *instance;
}

}  // namespace

Tracker::Tracker() : serial_(++directory().last_serial) {}

Tracker::~Tracker() {
  const std::scoped_lock lock(directory().mutex);
  directory().by_serial.erase(serial_);
}

void Tracker::list(const std::shared_ptr<Tracker>& tracker) {
  const std::scoped_lock lock(directory().mutex);
  directory().by_serial.emplace(tracker->serial(), tracker);
}

std::shared_ptr<Tracker> Tracker::find(std::uint64_t serial) {
  Directory& all = directory();
  const std::scoped_lock lock(all.mutex);
  const auto entry = all.by_serial.find(serial);
  return entry != all.by_serial.end() ? entry->second.lock() : nullptr;
}

}  // namespace transom::detail
