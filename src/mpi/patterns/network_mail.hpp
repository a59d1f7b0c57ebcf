#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/patterns/buffer_use.hpp"
#include "mpi/patterns/inbox.hpp"

#include <memory>
#include <optional>

namespace transom::detail {

class MailDirectory;

/// A mailbox's items to ranks that share no memory with this one. In each round those to one rank
/// are the payload of a handler, which copies them to its Inbox. If they are many, the handler gets
/// only their size, and receives them there as a message of their own.
///
/// They leave only in an exchange. Until then their receiver may be in plain MPI, waiting for this
/// rank.
class NetworkMail {
 public:
  /// Collective, but it does not communicate. A barrier must come before the first round.
  NetworkMail(AreaImpl& area, const ElementType& type);
  NetworkMail(const NetworkMail&) = delete;
  NetworkMail& operator=(const NetworkMail&) = delete;
  ~NetworkMail() { inbox_->clear(); }

  /// It is the same on all ranks, and differs from that of the area's other mailboxes.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] Inbox& inbox() const noexcept { return *inbox_; }

  /// Appends room for at least `bytes` of items to a rank, of which the caller may `give_back`
  /// some.
  [[nodiscard]] std::span<std::byte> take_room(int rank, std::size_t bytes);
  void give_back(int rank, std::size_t bytes) noexcept;

  /// Sends all that has been pushed, and runs a round of the area's, which may carry some of it.
  template <class Round>
  void send_with(Round run_round) {
    if (!outboxes_.empty()) send();
    context_.round_carrier.send_with(carried_, run_round);
  }

  /// Call it when an exchange has handled all items.
  void trim() noexcept;

 private:
  struct Outbox {
    ByteBuffer items;
    BufferUse use;
  };

  void send();
  void send_to(int rank, std::span<const std::byte> items);

  AreaContext& context_;  // these two only while the area is open
  MailDirectory& directory_;
  std::size_t item_size_;
  std::shared_ptr<Inbox> inbox_;
  std::uint64_t id_;
  RankMap<Outbox> outboxes_;
  std::optional<Batch> carried_;
};

}  // namespace transom::detail
