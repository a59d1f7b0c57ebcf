#include "mpi/routes/roster.hpp"

#include <utility>

namespace transom::detail {
namespace {

constexpr std::size_t most_retired = 256;

}  // namespace

std::shared_ptr<Channel> Roster::add(std::shared_ptr<Channel> channel) {
  Tracker::list(channel);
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
