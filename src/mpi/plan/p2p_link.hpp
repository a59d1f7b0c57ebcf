#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

namespace transom::detail::plan {

/// Two-sided messages with one neighbour: in each exchange, one each way.
///
/// Receives are posted beforehand, for a size that the neighbour may not agree with. Open MPI
/// writes past a receive that is too small, so a piece's tag says how much room it needs.
class P2pLink {
 public:
  /// The number of tags that a link uses.
  static constexpr int tags = 32;

  P2pLink(MPI_Comm comm, int rank, int first_tag) noexcept
      : comm_(comm), rank_(rank), first_tag_(first_tag) {}

  /// Between exchanges: makes room for messages of these sizes, and frees that room.
  void reserve(std::size_t outgoing, std::size_t incoming);
  void release() noexcept;

  /// An exchange is `listen`, filling `outgoing()`, `send`, and polling until it `is_complete`.
  void listen(std::size_t outgoing, std::size_t incoming);
  void send();

  [[nodiscard]] std::byte* outgoing() const noexcept { return outgoing_.data(); }
  [[nodiscard]] std::byte* incoming() const noexcept { return incoming_.data(); }

  /// Whether the first piece has arrived. It holds the header, even if the sizes do not agree.
  [[nodiscard]] bool has_first_piece();
  [[nodiscard]] bool is_complete();

  /// Whether the neighbour has closed the link before it completed this exchange.
  [[nodiscard]] bool is_lost();

  /// Closes the link, and receives whatever is still in flight. True once nothing is, either way.
  [[nodiscard]] bool drain();

  [[nodiscard]] int rank() const noexcept { return rank_; }

  bool has_sent = false;  ///< Set by `send`, and cleared by the LinkPool.

 private:
  /// What each end sends when it closes the link.
  struct CloseCounts {
    std::uint64_t pieces_sent;
    std::uint64_t exchanges;  // that are complete
  };

  [[nodiscard]] Envelope envelope(int tag) const noexcept {
    return {comm_, rank_, first_tag_ + tag};
  }
  [[nodiscard]] bool has_arrived(MPI_Request& request);
  [[nodiscard]] bool has_peer_closed();
  void discard_strays();

  MPI_Comm comm_;
  int rank_;
  int first_tag_;
  ByteBuffer outgoing_;
  ByteBuffer incoming_;
  std::size_t outgoing_bytes_ = 0;
  std::vector<MPI_Request> sends_;
  std::vector<MPI_Request> receives_;
  std::vector<MPI_Request> all_;  // copies of both, for one test
  std::vector<MPI_Status> statuses_;
  std::uint64_t pieces_received_ = 0;
  CloseCounts own_{};
  std::optional<CloseCounts> theirs_;
  bool is_open_ = false;  // whether an exchange is in progress
  bool has_closed_ = false;
  std::list<ByteBuffer> strays_;
};

}  // namespace transom::detail::plan
