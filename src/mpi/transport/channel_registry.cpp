#include "mpi/transport/channel_registry.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {
namespace {

constexpr std::size_t most_retired = 256;

}  // namespace

void Roster::add(const std::shared_ptr<Channel>& channel) {
  Tracker::list(channel);
  channel->join(*this);
  const std::scoped_lock lock(mutex_);
  std::erase_if(channels_, [](const auto& known) { return known.expired(); });
  channels_.push_back(channel);
}

Roster::Channels Roster::channels() const {
  const std::scoped_lock lock(mutex_);
  return living();
}

Roster::Channels Roster::living() const {
  Channels alive;
  for (const auto& known : channels_) {
    if (auto channel = known.lock()) alive.push_back(std::move(channel));
  }
  return alive;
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

void Roster::complete_all(void (Channel::*flush)()) {
  std::unique_lock lock(mutex_);
  const Channels finished = adopted_;  // one that comes later may yet get more requests
  const Channels all = living();
  lock.unlock();
  for (const auto& channel : all) {
    const std::scoped_lock turn(*channel);
    channel->interrupt();
    ((*channel).*flush)();
  }
  if (finished.empty()) return;
  lock.lock();
  std::erase_if(adopted_, [&](const auto& one) { return std::ranges::count(finished, one) != 0; });
}

void Roster::give_back(const CopyPlan::Bounds& memory) const {
  for (const auto& channel : channels()) {
    const std::scoped_lock turn(*channel);
    channel->give_back(memory);
  }
}

bool Roster::has_borrowed(const CopyPlan::Bounds& memory) const {
  return std::ranges::any_of(channels(), [&](const auto& channel) {
    const std::scoped_lock turn(*channel);
    return channel->has_borrowed(memory);
  });
}

void Roster::report_refusals() const {
  if (!Refusal::has_any_come()) return;
  for (const auto& channel : channels()) channel->report_refusal();
  unheard->report();
}

}  // namespace transom::detail
