#include "mpi/routes/roster.hpp"

#include <atomic>
#include <unordered_map>

namespace transom::detail {
namespace {

constexpr std::size_t most_retired = 256;

struct Directory {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<Channel>> by_serial;
  std::atomic<std::uint64_t> last_serial = 0;
};

/// Never destroyed, as an engine may have static storage.
Directory& directory() {
  static auto* const instance = new Directory;
  return *instance;
}

}  // namespace

Channel::Channel() : serial_(++directory().last_serial) {}

Channel::~Channel() {
  const std::scoped_lock lock(directory().mutex);
  directory().by_serial.erase(serial_);
}

std::shared_ptr<Channel> Roster::find(std::uint64_t serial) {
  Directory& all = directory();
  const std::scoped_lock lock(all.mutex);
  const auto entry = all.by_serial.find(serial);
  return entry != all.by_serial.end() ? entry->second.lock() : nullptr;
}

std::shared_ptr<Channel> Roster::add(std::shared_ptr<Channel> channel) {
  {
    const std::scoped_lock lock(directory().mutex);
    directory().by_serial.emplace(channel->serial(), channel);
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(channels_, [](const auto& known) { return known.expired(); });
  channels_.push_back(channel);
  return channel;
}

void Roster::adopt(std::shared_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  adopted_.push_back(std::move(channel));
}

void Roster::keep_retired(std::shared_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  retired_.push_back(std::move(channel));
}

bool Roster::has_many_retired() const {
  const std::scoped_lock lock(mutex_);
  return retired_.size() >= most_retired;
}

Roster::Channels Roster::take_retired() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(retired_, {});
}

void Roster::flush_all() {
  const std::scoped_lock lock(mutex_);
  for (const auto& known : channels_) {
    if (const auto channel = known.lock()) channel->flush();
  }
  adopted_.clear();
}

}  // namespace transom::detail
