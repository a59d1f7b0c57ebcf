#pragma once

#include "mpi/comm/rank_map.hpp"
#include "mpi/comm/receive_ring.hpp"
#include "mpi/comm/send_queue.hpp"

#include <transom/export.hpp>

#include <cstdint>
#include <cstring>
#include <map>

namespace transom::detail {

/// Messages of any size, which arrive in a ReceiveRing and are delivered in order for each pair of
/// ranks. It keeps two counts for each rank that it has exchanged a message with.
///
/// Of a message that is larger than a slot, the ring gets only the Frame. The whole message follows
/// under a tag of its own.
class TRANSOM_EXPORT OrderedMessages {
 public:
  /// Every message begins with room for this.
  struct Frame {
    std::uint64_t sequence;  ///< Counts the messages from one rank to another, from 1.
    std::uint64_t bytes;
  };

  class Receiver {
   public:
    /// If it returns false it is given the message again later, possibly at another address, and
    /// that rank's later messages wait.
    [[nodiscard]] virtual bool deliver(int source, std::span<const std::byte> message) = 0;

   protected:
    ~Receiver() = default;
  };

  struct Tags {
    int ring;
    int large;
  };

  OrderedMessages(MPI_Comm comm, Tags tags, Receiver& receiver) noexcept
      : comm_(comm), tags_(tags), receiver_(receiver), ring_(comm, tags.ring) {}

  /// An empty buffer, to build a message of about that size in.
  [[nodiscard]] ByteBuffer spare(std::size_t bytes) { return sends_.spares().take(bytes); }

  /// Starts sending a message, and returns its sequence number. The caller may go on reading it,
  /// and must at some time `release` it.
  [[gnu::always_inline]] std::uint64_t send(int rank, Outgoing& outgoing) {
    const Frame frame{++counts_.find_or_add(rank).sent, outgoing.message.size()};
    std::memcpy(outgoing.message.data(), &frame, sizeof frame);
    const bool is_large = frame.bytes > ReceiveRing::slot_bytes;
    if (is_large) announce(rank, frame);
    start_send(outgoing.message.span(), {comm_, rank, is_large ? tags_.large : tags_.ring},
               outgoing.request);
    return frame.sequence;
  }
  [[gnu::always_inline]] void release(Outgoing&& outgoing) {
    // Testing a request that is not complete polls the network, and a large one seldom is at once.
    const std::size_t bytes = outgoing.message.size();
    if (bytes <= kib && is_complete(outgoing.request)) [[likely]] {
      return sends_.spares().give(std::move(outgoing.message));
    }
    sends_.keep(std::move(outgoing));
    if (!sends_.spares().has(bytes)) sends_.reap();
  }

  /// Returns whether MPI has finished with all messages that were sent.
  bool reap() { return sends_.reap(); }

  /// Polls MPI until a message arrives, but at most `polls` times, and delivers what it can.
  /// Returns whether one arrived.
  [[gnu::always_inline]] bool progress(unsigned polls) {
    if (!sends_.empty()) sends_.reap();
    std::optional<ReceiveRing::Message> arrived;
    for (unsigned done = 0; !arrived && done < polls; ++done) arrived = ring_.poll(polls > 1);
    if (arrived) accept(*arrived);
    if (!backlogs_.empty()) deliver_backlogs();
    return arrived.has_value();
  }

 private:
  static constexpr std::size_t most_received_ahead = 8;  // of one rank's messages

  struct Counts {
    std::uint64_t sent = 0;
    std::uint64_t delivered = 0;
  };

  /// A message that could not be delivered when it arrived.
  struct Waiting {
    std::size_t bytes = 0;
    ByteBuffer message;  // empty until the receive of a large one has begun
    RequestSet receive;
  };
  using Backlog = std::map<std::uint64_t, Waiting>;  // by sequence number

  void announce(int rank, const Frame& frame);
  [[gnu::always_inline]] void accept(const ReceiveRing::Message& arrived) {
    const auto& [rank, slot] = arrived;
    Frame frame{};
    std::memcpy(&frame, slot.data(), sizeof frame);
    std::uint64_t& delivered = counts_.find_or_add(rank).delivered;
    if (frame.bytes <= slot.size() && frame.sequence == delivered + 1 &&
        receiver_.deliver(rank, slot.first(frame.bytes))) [[likely]] {
      ++delivered;
    } else {
      add_to_backlog(rank, frame, slot);
    }
  }

  void add_to_backlog(int rank, const Frame& frame, std::span<const std::byte> slot);
  void receive_large(int rank, Backlog& backlog, std::uint64_t next);
  void deliver_backlogs();
  [[nodiscard]] bool deliver_backlog(int rank, Backlog& backlog);

  MPI_Comm comm_;
  Tags tags_;
  Receiver& receiver_;
  ReceiveRing ring_;
  SendQueue sends_;
  RankMap<Counts> counts_;
  RankMap<Backlog> backlogs_;
};

}  // namespace transom::detail
