#pragma once

#include "mpi/transport/batch/remote_error.hpp"
#include "mpi/transport/transport.hpp"

#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail {

/// The channels of an area, but for those of the shared route, which have nothing to complete. It
/// keeps those that have outlived their engines until their requests are complete, so a Request
/// need own nothing. Any thread may call it.
class ChannelRegistry : public std::enable_shared_from_this<ChannelRegistry> {
 public:
  using Channels = std::vector<std::shared_ptr<Channel>>;

  void add(const std::shared_ptr<Channel>& channel);
  [[nodiscard]] Channels channels() const;

  /// Keeps a channel whose engine went on a thread that may not retire it.
  void adopt(std::shared_ptr<Channel> channel);

  /// Keeps a retired channel whose puts are still on their way.
  void keep_retired(std::shared_ptr<Channel> channel);
  [[nodiscard]] bool has_many_retired() const;

  /// The caller must hold them until it has settled the transports.
  [[nodiscard]] Channels take_retired();

  /// Completes the requests of all, by `flush`, even of those that are in use.
  void complete_all(void (Channel::*flush)());

  /// As Channel's, for all. The thread must be one that may enter MPI.
  void give_back(const CopyPlan::Bounds& memory) const;

  [[nodiscard]] bool has_borrowed(const CopyPlan::Bounds& memory) const;

  /// Throws for a request of any channel's, even of one that has gone, that was refused.
  void throw_remote_errors() const;
  const std::shared_ptr<RemoteErrorSlot> unreported = std::make_shared<RemoteErrorSlot>();

 private:
  [[nodiscard]] Channels living() const;  // under the lock

  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<Channel>> channels_;
  Channels adopted_;
  Channels retired_;
};

}  // namespace transom::detail
