#pragma once

#include "mpi/routes/transport.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail::rma {

class Channel;

/// MPI's one-sided calls, in the lock-all epoch that each window is born in.
class Transport final : public detail::Transport, public std::enable_shared_from_this<Transport> {
 public:
  Transport(const Team& team, const WindowPool& pool) : team_(team), pool_(pool) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void settle() override;
  void synchronize() override;
  void drain() override;

 private:
  friend Channel;

  /// Keeps a channel whose engine went on a thread that may not complete it.
  void adopt(std::shared_ptr<Channel> channel);

  const Team& team_;
  const WindowPool& pool_;
  std::atomic<std::size_t> busy_channels_ = 0;  // those with unfinished requests
  std::atomic<bool> loose_puts_ = false;        // whether such a channel has gone
  std::atomic<std::uint64_t> settles_ = 0;      // how often all channels' calls have been flushed

  std::mutex mutex_;
  std::vector<std::weak_ptr<Channel>> channels_;
  std::vector<std::shared_ptr<Channel>> adopted_;
};

}  // namespace transom::detail::rma
