#pragma once

#include "cuda/transport/staging/control_message.hpp"
#include "mpi/comm/send_queue.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/handles.hpp"

#include <cstdint>

namespace transom::detail::gpu {

/// Carries notes, on a communicator of the device area's own. Not thread-safe.
class ControlChannel {
 public:
  /// Collective.
  explicit ControlChannel(const Team& team);

  [[nodiscard]] MPI_Comm comm() const noexcept { return comm_.get(); }

  /// What the data of a lane travels under.
  [[nodiscard]] static int tag_of(std::uint32_t endpoint, Flow flow) noexcept {
    return static_cast<int>(1 + 2 * endpoint) + (flow == Flow::backward ? 1 : 0);
  }

  void send(int rank, const ControlMessage& message);

  /// Returns the sender, if a note has come.
  [[nodiscard]] std::optional<int> receive(ControlMessage& message);

  /// From here on it drops what it is given to send, so that ranks can count what is under way.
  void seal() noexcept { is_sealed_ = true; }
  [[nodiscard]] bool is_sealed() const noexcept { return is_sealed_; }

  /// Notes sent less notes received, modulo 2^64.
  [[nodiscard]] std::uint64_t balance() const noexcept { return balance_; }

  /// Whether MPI has let go of all that was sent.
  [[nodiscard]] bool reap() { return stream_.reap(); }

 private:
  static constexpr std::size_t most_spares = 1024;  // so that a steady stream allocates nothing

  Comm comm_;
  SendQueue stream_{most_spares};
  std::uint64_t balance_ = 0;
  bool is_sealed_ = false;
};

}  // namespace transom::detail::gpu
