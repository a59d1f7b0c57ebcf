#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"

#include <transom/export.hpp>

#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// A bounded number of receives that stay posted for the ranks that have sent lately, so that their
/// messages do not arrive unexpected. A probe finds the first message of any other rank.
///
/// Each receive names its source, as MPICH can lose one from `MPI_ANY_SOURCE`. A sender that leaves
/// MPI halfway through a message must not hold up the others, so messages are handed over as they
/// complete. That need not be the order in which they were sent.
class TRANSOM_EXPORT ReceiveRing {
 public:
  static constexpr std::size_t most_slots = 32;
  static constexpr std::size_t slot_bytes = quirks::most_eager_bytes;

  struct Message {
    int source;
    std::span<const std::byte> bytes;
  };

  ReceiveRing(MPI_Comm comm, int tag) noexcept : comm_(comm), tag_(tag) {}
  ReceiveRing(const ReceiveRing&) = delete;
  ReceiveRing& operator=(const ReceiveRing&) = delete;

  /// Cancels the receives.
  ~ReceiveRing();

  /// Polls MPI. A message is valid until the next call.
  [[nodiscard]] std::optional<Message> poll();

 private:
  struct Slot {
    int source;
    ByteBuffer buffer;
    bool may_cancel = true;
  };

  void post_for(int source);
  void probe();
  [[nodiscard]] std::optional<Message> test();

  /// Appends a slot, for the caller to start its receive.
  std::span<std::byte> add_slot(int source);

  MPI_Comm comm_;
  int tag_;
  std::vector<Slot> slots_;            // oldest first
  std::vector<MPI_Request> requests_;  // one for each
  ByteBuffer spare_;                   // holds the message that was handed over last
  std::optional<int> latest_source_;   // of that message, until its slot is posted again
  unsigned polls_ = 0;
  unsigned empty_polls_ = 0;
  unsigned misses_ = 0;
};

}  // namespace transom::detail
