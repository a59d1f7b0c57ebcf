#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"

#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// A few receives from any rank that stay posted, so that messages do not arrive unexpected. It
/// posts them at the first poll, and cancels them when it is destroyed.
///
/// A sender that leaves MPI halfway through a message must not hold up the others. So messages are
/// handed over as they complete, which need not be in the order in which they were sent.
class ReceiveRing {
 public:
  static constexpr std::size_t slots = 8;
  static constexpr std::size_t slot_bytes = quirks::eager_bytes;

  struct Message {
    int source;
    std::span<const std::byte> bytes;
  };

  ReceiveRing(MPI_Comm comm, int tag) noexcept : any_{comm, MPI_ANY_SOURCE, tag} {}
  ReceiveRing(const ReceiveRing&) = delete;
  ReceiveRing& operator=(const ReceiveRing&) = delete;
  ~ReceiveRing();

  /// Polls MPI once. A message is valid until the next call.
  [[nodiscard]] std::optional<Message> poll();

 private:
  /// Appends a slot, for the caller to start its receive.
  std::span<std::byte> add_slot();

  Envelope any_;
  std::vector<MPI_Request> requests_;  // oldest first
  std::vector<ByteBuffer> buffers_;    // one for each
  ByteBuffer latest_;                  // of the message that was handed over last
  unsigned empty_polls_ = 0;
};

}  // namespace transom::detail
