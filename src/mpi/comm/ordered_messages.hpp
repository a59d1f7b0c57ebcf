#pragma once

#include "mpi/comm/rank_map.hpp"
#include "mpi/comm/receive_ring.hpp"
#include "mpi/comm/send_queue.hpp"

#include <transom/export.hpp>

#include <cstdint>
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

  /// An empty buffer, to build a message in.
  [[nodiscard]] ByteBuffer spare() { return sends_.spare(); }

  /// Returns the message's sequence number.
  std::uint64_t send(int rank, ByteBuffer message);

  /// Returns whether MPI has finished with all messages that were sent.
  bool reap() { return sends_.reap(); }

  /// Polls MPI until a message arrives, but at most `polls` times, and delivers what it can.
  /// Returns whether one arrived.
  bool progress(unsigned polls);

 private:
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

  void accept(const ReceiveRing::Message& arrived);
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
