#pragma once

#include "mpi/sync/checked_collectives.hpp"
#include "mpi/transport/batch/mpi_am_transport.hpp"

#include <atomic>
#include <chrono>

namespace transom::detail {

/// Lets only one rank of an area warn of a long wait. A node's ranks agree through shared memory,
/// and a rank that warns sends a notice, which each receiver forwards to a few others.
class NoticeRelay final : public NoticeArbiter {
 public:
  NoticeRelay(const Team& team, CheckedCollectives& collectives, MpiAmTransport& am);

  /// Sends no more notices. The transport must still complete those that have been sent.
  void stop() noexcept { is_stopped_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] double lateness() const noexcept override {
    return 1.0 * team_.rank() / team_.size();
  }
  [[nodiscard]] bool may_warn(std::chrono::nanoseconds quiet) override;
  [[nodiscard]] bool has_heard_within(std::chrono::nanoseconds time) const noexcept;
  void forward(void (MpiAmTransport::*call)(int, HandlerId, std::span<const std::byte>));

  const Team& team_;
  CheckedCollectives& collectives_;
  MpiAmTransport& am_;
  HandlerId handler_;
  std::atomic<Clock::time_point> last_heard_;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace transom::detail
