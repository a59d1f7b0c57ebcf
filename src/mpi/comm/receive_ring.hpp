#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"

#include <transom/export.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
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
    std::span<const std::byte> slot;  ///< It begins with the message.
  };

  ReceiveRing(MPI_Comm comm, int tag) noexcept : comm_(comm), tag_(tag) {}
  ReceiveRing(const ReceiveRing&) = delete;
  ReceiveRing& operator=(const ReceiveRing&) = delete;

  /// Cancels the receives.
  ~ReceiveRing();

  /// Polls MPI. A message is valid until the next call. Unless the caller `is_spinning`, that call
  /// may be a long time off.
  [[nodiscard, gnu::always_inline]] std::optional<Message> poll(bool is_spinning) {
    // A slot is posted again only now, so that its last message did not have to wait for that.
    if (taken_) renew(*std::exchange(taken_, std::nullopt));
    polls_ += is_spinning ? 1 : most_polls_between_probes / most_lone_polls_between_probes;
    const bool probes = slots_.empty() || ++empty_polls_ >= empty_polls_until_idle ||
                        polls_ >= polls_between_probes_;
    if (probes) probe();
    if (slots_.empty()) return std::nullopt;

    // With one sender the oldest receive is next, and a test of one request answers a poll sooner.
    int index = 0;
    int is_any_complete = 0;
    MPI_Status status{};
    if (has_one_sender_ && !probes) {
      is_any_complete = test_request(requests_.front(), &status) ? 1 : 0;
    } else {
      TRANSOM_MPI(MPI_Testany, static_cast<int>(requests_.size()), requests_.data(), &index,
                  &is_any_complete, &status);
    }
    if (is_any_complete == 0) return std::nullopt;
    const auto at = static_cast<std::size_t>(index);
    if (!slots_[at].may_cancel && remove_if_cancelled(at, status)) return std::nullopt;
    is_streaming_ = std::exchange(empty_polls_, 0) <= most_polls_in_a_stream;
    taken_ = at;
    return Message{slots_[at].source, slots_[at].buffer.span()};
  }

 private:
  /// A probe polls the network once more. While the ring is busy, only every few polls make one,
  /// and ever fewer while they find nothing.
  static constexpr unsigned fewest_polls_between_probes = 4;
  static constexpr unsigned most_polls_between_probes = 128;
  static constexpr unsigned most_lone_polls_between_probes = 16;
  static constexpr std::uint64_t empty_polls_until_idle = 256;
  static constexpr std::uint64_t most_polls_in_a_stream = 2;

  struct Slot {
    int source;
    ByteBuffer buffer;
    bool may_cancel = true;
  };

  void renew(std::size_t index);
  void remove(std::size_t index);
  void post_for(int source);
  void probe();
  [[nodiscard]] bool remove_if_cancelled(std::size_t index, const MPI_Status& status);

  /// Appends a slot, for the caller to start its receive.
  std::span<std::byte> add_slot(int source);

  MPI_Comm comm_;
  int tag_;
  std::vector<Slot> slots_;            // oldest first
  std::vector<MPI_Request> requests_;  // one for each
  std::optional<std::size_t> taken_;   // the slot whose message was handed over last
  bool is_streaming_ = false;          // whether that message was there almost at once
  std::vector<ByteBuffer> spares_;
  bool has_one_sender_ = false;  // and no probed message
  unsigned polls_ = 0;           // since the last probe
  unsigned polls_between_probes_ = fewest_polls_between_probes;
  std::uint64_t empty_polls_ = 0;
  unsigned misses_ = 0;
};

}  // namespace transom::detail
