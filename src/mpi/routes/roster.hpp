#pragma once

#include "mpi/routes/transport.hpp"

#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail {

/// The channels of an area. It keeps those that have outlived their engines until their requests
/// are complete, so a Request need own nothing. Any thread may call it.
class Roster {
 public:
  using Channels = std::vector<std::shared_ptr<Channel>>;

  std::shared_ptr<Channel> add(std::shared_ptr<Channel> channel);

  /// Keeps a channel whose engine went on a thread that may not retire it.
  void adopt(std::shared_ptr<Channel> channel);

  /// Keeps a retired channel whose puts are still on their way.
  void keep_retired(std::shared_ptr<Channel> channel);
  [[nodiscard]] bool has_many_retired() const;

  /// The caller must hold them until it has settled the transports.
  [[nodiscard]] Channels take_retired();

  /// None of the channels may be in use.
  void flush_all();

 private:
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<Channel>> channels_;
  Channels adopted_;
  Channels retired_;
};

}  // namespace transom::detail
