#include "mpi/transport/channel_registry.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {

void ChannelRegistry::add(const std::shared_ptr<Channel>& channel) {
  CompletionSource::publish(channel);
  channel->join(*this);
  const std::scoped_lock lock(mutex_);
  std::erase_if(channels_, [](const auto& known) { return known.expired(); });
  channels_.push_back(channel);
}

void ChannelRegistry::add(const std::shared_ptr<UpdateLog>& log) {
  CompletionSource::publish(log);
  const std::scoped_lock lock(mutex_);
  // An entry is reused and never removed, so that `submit_each_log` can count on positions.
  const auto unused = std::ranges::find_if(logs_, &std::weak_ptr<UpdateLog>::expired);
  (unused != logs_.end() ? *unused : logs_.emplace_back()) = log;
  has_logs_ = true;
}

void ChannelRegistry::submit_each_log() {
  for (std::size_t i = 0;; ++i) {
    std::unique_lock lock(mutex_);
    if (i == logs_.size()) return;
    const std::shared_ptr<UpdateLog> log = logs_[i].lock();
    lock.unlock();
    if (!log) continue;
    const std::scoped_lock log_lock(*log);
    log->interrupt();
    log->submit();
  }
}

ChannelRegistry::Channels ChannelRegistry::channels() const {
  const std::scoped_lock lock(mutex_);
  return living();
}

ChannelRegistry::Channels ChannelRegistry::living() const {
  Channels alive;
  for (const auto& known : channels_) {
    if (auto channel = known.lock()) alive.push_back(std::move(channel));
  }
  return alive;
}

bool ChannelRegistry::has_only(std::span<const std::shared_ptr<Channel>> own) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(channels_, [&](const std::weak_ptr<Channel>& known) {
    return known.expired() || std::ranges::any_of(own, [&](const auto& one) {
             return !known.owner_before(one) && !one.owner_before(known);
           });
  });
}

void ChannelRegistry::adopt(std::shared_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  adopted_.push_back(std::move(channel));
}

void ChannelRegistry::keep_retired(std::shared_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  retired_.push_back(std::move(channel));
}

std::size_t ChannelRegistry::retired_count() const {
  const std::scoped_lock lock(mutex_);
  return retired_.size();
}

ChannelRegistry::Channels ChannelRegistry::take_retired() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(retired_, {});
}

void ChannelRegistry::complete_all(void (Channel::*flush)(),
                                   std::span<const std::shared_ptr<Channel>> spared) {
  std::unique_lock lock(mutex_);
  const Channels finished = adopted_;  // one that is adopted later may still get more requests
  const Channels all = living();
  lock.unlock();
  for (const auto& channel : all) {
    if (std::ranges::count(spared, channel) != 0) continue;
    const std::scoped_lock channel_lock(*channel);
    channel->interrupt();
    ((*channel).*flush)();
  }
  if (finished.empty()) return;
  lock.lock();
  std::erase_if(adopted_, [&](const auto& one) { return std::ranges::count(finished, one) != 0; });
}

void ChannelRegistry::wait_until_unused(const CopyPlan::Bounds& memory) const {
  for (const auto& channel : channels()) {
    const std::scoped_lock lock(*channel);
    channel->wait_until_unused(memory);
  }
}

bool ChannelRegistry::may_use(const CopyPlan::Bounds& memory) const {
  return std::ranges::any_of(channels(), [&](const auto& channel) {
    const std::scoped_lock lock(*channel);
    return channel->may_use(memory);
  });
}

void ChannelRegistry::throw_remote_errors() const {
  if (!RemoteErrorSlot::has_any_occurred()) return;
  for (const auto& channel : channels()) channel->throw_remote_error();
  unreported->report();
}

}  // namespace transom::detail
