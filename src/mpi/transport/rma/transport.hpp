#pragma once

#include "core/util/shards.hpp"
#include "mpi/transport/batch/mpi_am_transport.hpp"
#include "mpi/transport/rma/revocable_batches.hpp"
#include "mpi/transport/transport.hpp"
#include "mpi/window/flush.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail::rma {

/// MPI's one-sided calls, in the lock-all epoch that each window is in for its whole life.
class Transport final : public detail::Transport, public std::enable_shared_from_this<Transport> {
 public:
  explicit Transport(const TransportContext& context)
      : team(context.team), pool(context.pool), am(context.am) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void quiet() override;

  void allow_messages(const ClaimWindow& claims) override {
    revocable.emplace(TransportContext{team, pool, am}, claims);
  }

  // For its channels.

  /// Keeps a probe that is under way until the next `quiet`. Does not enter MPI.
  void adopt(std::unique_ptr<FlushProbe> probe);

  const Team& team;
  const WindowPool& pool;
  MpiAmTransport& am;
  std::optional<RevocableBatches> revocable;    ///< Unless the route is to be purely one-sided.
  std::atomic<std::size_t> busy_channels = 0;   ///< Those with calls that are not flushed.
  std::atomic<bool> has_orphaned_puts = false;  ///< Whether such a channel was destroyed.
  std::atomic<std::uint64_t> quiets = 0;        ///< How often all channels' calls were flushed.

 private:
  SpinLock mutex_;
  std::vector<std::unique_ptr<FlushProbe>> probes_;
};

}  // namespace transom::detail::rma
