#pragma once

#include "core/util/arithmetic.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/rank_map.hpp"
#include "mpi/runtime/quirks.hpp"
#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/transport.hpp"

#include <optional>

namespace transom::detail {

/// A ticket names a batch, and says whether its request has yet to touch the local end.
[[nodiscard]] constexpr SequenceNumber make_sequence(std::uint64_t batch_id,
                                                     bool needs_local_side) noexcept {
  return 2 * batch_id + (needs_local_side ? 1 : 0);
}
[[nodiscard]] constexpr std::uint64_t batch_of(SequenceNumber sequence) noexcept {
  return sequence / 2;
}
[[nodiscard]] constexpr bool needs_local_side(SequenceNumber sequence) noexcept {
  return sequence % 2 != 0;
}

[[nodiscard]] inline RemoteWindow remote_window(const RemoteBuffer& remote) noexcept {
  return {remote.buffer.window->id(), remote.base};
}

/// A channel that gathers small and strided requests into a batch for each rank. The route decides
/// when a batch leaves, and how; and moves the long runs, which are never staged.
///
/// A thread that may not enter MPI can still put and accumulate. All of that is staged, until a
/// thread that may completes it.
class AggregatingChannel : public Channel {
 public:
  struct Limits {
    std::size_t long_run;                   ///< From this size a run is not staged.
    std::size_t long_signalled_run;         ///< The same for a put that is one run, with a signal.
    std::size_t full_batch;                 ///< From this weight a batch leaves.
    std::size_t largest_piece = 128 * kib;  ///< Of a request, in one record.
  };

  SequenceNumber submit(const RoutedTransfer& transfer) final;
  SequenceNumber put_small(const RemoteBuffer& remote, std::uintptr_t address,
                           std::span<const std::byte> data) final;
  SequenceNumber accumulate_one(const RemoteBuffer& remote, std::uintptr_t element,
                                const std::byte* operand, Operation operation) final;
  [[nodiscard]] PutCursor* cursor() noexcept final { return &cursor_; }
  void submit_pending() final;
  void throw_remote_error() final;
  void give_back(const CopyPlan::Bounds& memory) final;
  [[nodiscard]] bool has_borrowed(const CopyPlan::Bounds& memory) const final {
    return borrowed_.overlaps(memory) && !is_idle();
  }
  void join(ChannelRegistry& channels) final;
  void interrupt() final;

 protected:
  /// A run, or `largest_call` bytes of one.
  struct Chunk {
    std::uintptr_t remote_address;
    Batch::Rendezvous local;
  };

  AggregatingChannel(const Team& team, AmTransport& transport, const Limits& limits)
      : team_(team), transport_(transport), limits_(limits) {
    share_among_threads();
  }

  /// Starts a chunk of a transfer, and returns the id of a batch that it is complete with.
  virtual std::uint64_t move_in_place(const RoutedTransfer& transfer, const Chunk& chunk) = 0;

  /// Called after the last chunk.
  virtual void end_in_place(const RoutedTransfer& /*transfer*/) {}

  /// Starts a batch that nobody is waiting for yet.
  virtual void dispatch(int rank, Batch&& batch) = 0;

  /// A batch of this channel's that is not among the open ones.
  [[nodiscard]] Batch begin_batch() { return transport_.open_batch(error_); }

  /// The open batch to a rank, which is begun if there is none.
  Batch& batch_to(const RemoteBuffer& remote, const char* operation);

  [[nodiscard]] const Batch* open_batch(int rank) const;
  [[nodiscard]] std::optional<Batch> take_batch(int rank);

  /// Calls `visit(rank, batch)` with each open batch, which then no longer is one.
  template <class Visit>
  void take_all(Visit visit) {
    while (!open_.empty()) {
      const int rank = open_.any_rank();
      visit(rank, *take_batch(rank));
    }
  }

  [[nodiscard]] bool has_open_batches() const noexcept { return !open_.empty(); }

  // These two are gone once the area is closed. Nothing is unfinished then, so nothing uses them.
  const Team& team_;
  AmTransport& transport_;
  std::shared_ptr<RemoteErrorSlot> error_ = std::make_shared<RemoteErrorSlot>();

 private:
  [[nodiscard]] bool goes_in_place(const RoutedTransfer& transfer) const;
  std::uint64_t stage(const RoutedTransfer& transfer);
  Batch& batch_with_room(const RemoteBuffer& remote);
  Batch& open_batch_to(const RemoteBuffer& remote);
  void borrow(const CopyPlan::Bounds& memory);
  void close_cursor();
  SequenceNumber in_place(const RoutedTransfer& transfer, Side local);

  Limits limits_;
  std::weak_ptr<ChannelRegistry> registry_;  // until the area is closed
  CopyPlan::Bounds borrowed_;  // around the local ends that are not copied, since it was last idle
  RankMap<Batch> open_;
  std::size_t weight_ = 0;  // of them all
  int latest_rank_ = -1;
  Batch* latest_ = nullptr;
  PutCursor cursor_;  // into that batch
};

}  // namespace transom::detail
