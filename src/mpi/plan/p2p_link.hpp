#pragma once

#include "core/util/arithmetic.hpp"
#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/plan/fields.hpp"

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

  /// The bytes that a buffer has beyond its message, so that this can begin where it is fastest.
  static constexpr std::size_t slack = kib;

  P2pLink(MPI_Comm comm, int rank, int first_tag) noexcept
      : comm_(comm), rank_(rank), first_tag_(first_tag) {}

  /// Between exchanges: makes room for messages of these sizes, and frees that room.
  void reserve(std::size_t outgoing, std::size_t incoming);
  void release() noexcept;

  /// An exchange is `listen`, filling `outgoing()`, `send`, and polling until it `is_complete`.
  void listen(std::size_t outgoing, std::size_t incoming);
  void send();

  [[nodiscard]] std::byte* outgoing() const noexcept { return start_of(outgoing_); }
  [[nodiscard]] std::byte* incoming() const noexcept { return start_of(incoming_); }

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

  /// The cells behind the Header begin a cache line, and no fragment begins near the start of a
  /// page. See `wire::head_of` for why that is slow.
  [[nodiscard]] static std::byte* start_of(const ByteBuffer& buffer) noexcept {
    return buffer.data() + (slack / 2 - sizeof(Header) - address_of(buffer.data())) % slack;
  }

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
