#pragma once

#include "mpi/routes/transport.hpp"

#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail {

/// The channels of a transport, so that closing an area can complete their requests.
class Roster {
 public:
  std::shared_ptr<Channel> add(std::shared_ptr<Channel> channel) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(channels_, [](const auto& known) { return known.expired(); });
    channels_.push_back(channel);
    return channel;
  }

  /// Keeps a channel whose engine went on a thread that may not complete it.
  void adopt(std::shared_ptr<Channel> channel) {
    const std::scoped_lock lock(mutex_);
    adopted_.push_back(std::move(channel));
  }

  /// None of the channels may be in use.
  void flush_all() {
    const std::scoped_lock lock(mutex_);
    for (const auto& known : channels_) {
      if (const auto channel = known.lock()) channel->flush();
    }
    adopted_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Channel>> channels_;
  std::vector<std::shared_ptr<Channel>> adopted_;
};

}  // namespace transom::detail
