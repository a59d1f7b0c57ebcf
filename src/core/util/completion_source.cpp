#include "core/util/completion_source.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace transom::detail {
namespace {

struct CompletionRegistry {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<CompletionSource>> by_serial;
  std::atomic<std::uint64_t> last_serial = 0;
};

/// Never destroyed, as an engine may have static storage.
CompletionRegistry& directory() {
  static auto* const instance = new CompletionRegistry;
  return *instance;
}

}  // namespace

CompletionSource::CompletionSource() : serial_(++directory().last_serial) {}

CompletionSource::~CompletionSource() {
  const std::scoped_lock lock(directory().mutex);
  directory().by_serial.erase(serial_);
}

void CompletionSource::list(const std::shared_ptr<CompletionSource>& source) {
  const std::scoped_lock lock(directory().mutex);
  directory().by_serial.emplace(source->serial(), source);
}

std::shared_ptr<CompletionSource> CompletionSource::find(std::uint64_t serial) {
  CompletionRegistry& all = directory();
  const std::scoped_lock lock(all.mutex);
  const auto entry = all.by_serial.find(serial);
  return entry != all.by_serial.end() ? entry->second.lock() : nullptr;
}

}  // namespace transom::detail
