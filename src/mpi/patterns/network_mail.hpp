#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/patterns/inbox.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace transom::detail {

/// A mailbox's items to ranks that share no memory with this one. They are pushed straight into
/// batches, as the payload of a handler that copies them to the receiver's Inbox.
///
/// The batches leave only in an exchange. Until then their receiver may be in plain MPI, and
/// waiting for this rank.
class NetworkMail {
 public:
  /// Collective, but it does not communicate. A barrier must come before the first `send`.
  NetworkMail(AreaImpl& area, std::size_t item_size, const std::shared_ptr<Inbox>& inbox);

  /// It is the same on all ranks, and differs from that of the area's other mailboxes.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }

  /// Appends room for at least one item to a rank, of which the caller may `give_back` some.
  [[nodiscard]] std::span<std::byte> take_room(int rank, std::size_t bytes_wanted);
  void give_back(int rank, std::size_t bytes) noexcept;

  /// Sends all that has been pushed, and runs a round of the area's, which may carry the last
  /// batch.
  template <class Round>
  void send_with(Round run_round) {
    if (!outboxes_.empty()) send();
    context_.round_carrier.send_with(carried_, run_round);
  }

 private:
  void send();
  [[nodiscard]] std::size_t room_in(const Batch& batch) const noexcept;

  AreaContext& context_;  // only while the area is open
  HandlerId handler_;
  std::uint64_t id_;
  std::size_t item_size_;
  std::size_t full_batch_;
  RankMap<std::vector<Batch>> outboxes_;
  std::optional<Batch> carried_;
};

}  // namespace transom::detail
