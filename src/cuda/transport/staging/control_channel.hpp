#pragma once

#include "cuda/transport/staging/control_message.hpp"
#include "mpi/comm/send_queue.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/handles.hpp"

#include <cstdint>

namespace transom::detail::gpu {

/// Carries control messages, on a private communicator of the device area. Not thread-safe.
class ControlChannel {
 public:
  /// Collective.
  explicit ControlChannel(const Team& team);

  [[nodiscard]] MPI_Comm comm() const noexcept { return comm_.get(); }

  /// The tag of an endpoint's data messages.
  [[nodiscard]] static int tag_of(std::uint32_t endpoint, Flow flow) noexcept {
    return static_cast<int>(1 + 2 * endpoint) + (flow == Flow::backward ? 1 : 0);
  }

  void send(int rank, const ControlMessage& message);

  /// Returns the sender, if a message has arrived.
  [[nodiscard]] std::optional<int> receive(ControlMessage& message);

  /// Makes `send` discard all later messages, so that the ranks can count those in flight.
  void seal() noexcept { is_sealed_ = true; }
  [[nodiscard]] bool is_sealed() const noexcept { return is_sealed_; }

  /// Messages sent minus messages received, modulo 2^64.
  [[nodiscard]] std::uint64_t balance() const noexcept { return balance_; }

  /// Returns whether all sends have completed.
  [[nodiscard]] bool reap() { return sends_.reap(); }

 private:
  Comm comm_;
  SendQueue sends_;
  std::uint64_t balance_ = 0;
  bool is_sealed_ = false;
};

}  // namespace transom::detail::gpu
