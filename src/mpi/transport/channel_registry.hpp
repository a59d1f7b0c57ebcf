#pragma once

#include "core/util/shards.hpp"
#include "mpi/transport/batch/remote_error.hpp"
#include "mpi/transport/transport.hpp"
#include "mpi/transport/update_log.hpp"

#include <transom/export.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace transom::detail {

/// The channels of an area, except those of the shared route, which have nothing to complete. It
/// keeps a channel that outlives its engine until its requests are complete, so that a Request does
/// not have to own anything. Any thread may call it.
class ChannelRegistry : public std::enable_shared_from_this<ChannelRegistry> {
 public:
  using Channels = std::vector<std::shared_ptr<Channel>>;

  void add(const std::shared_ptr<Channel>& channel);
  [[nodiscard]] Channels channels() const;

  void add(const std::shared_ptr<UpdateLog>& log);

  /// Gives all engines' logged updates to their channels, even those of another thread.
  void submit_logs() {
    if (has_logs_.load(std::memory_order_acquire)) submit_each_log();
  }

  /// Whether it knows no channel but some of `own`.
  [[nodiscard]] bool has_only(std::span<const std::shared_ptr<Channel>> own) const;

  /// Keeps a channel whose engine was destroyed on a thread that may not retire it.
  void adopt(std::shared_ptr<Channel> channel);

  /// Keeps a retired channel whose puts are still in flight.
  void keep_retired(std::shared_ptr<Channel> channel);
  [[nodiscard]] std::size_t retired_count() const;

  /// The caller must hold the channels until it has called `quiet` on the transports.
  [[nodiscard]] Channels take_retired();

  /// Calls `flush` on every channel but the `spared`, even on those that another thread is using.
  void complete_all(void (Channel::*flush)(),
                    std::span<const std::shared_ptr<Channel>> spared = {});

  /// Calls `wait_until_unused` on every channel. The thread must be one that may enter MPI.
  void wait_until_unused(const CopyPlan::Bounds& memory) const;

  [[nodiscard]] bool may_use(const CopyPlan::Bounds& memory) const;

  /// Throws if a target has refused a request of any channel, even of one that is destroyed.
  void throw_remote_errors() const;
  const std::shared_ptr<RemoteErrorSlot> unreported = std::make_shared<RemoteErrorSlot>();

 private:
  [[nodiscard]] Channels living() const;  // under the lock

  TRANSOM_EXPORT void submit_each_log();

  mutable SpinLock mutex_;
  std::atomic<bool> has_logs_ = false;
  std::vector<std::weak_ptr<UpdateLog>> logs_;
  std::vector<std::weak_ptr<Channel>> channels_;
  Channels adopted_;
  Channels retired_;
};

}  // namespace transom::detail
