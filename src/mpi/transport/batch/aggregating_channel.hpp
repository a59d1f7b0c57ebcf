#pragma once

#include "core/util/arithmetic.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/rank_map.hpp"
#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/transport.hpp"

#include <optional>
#include <utility>

namespace transom::detail {

/// A sequence number names a batch, and says whether its request still needs the local memory.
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

[[nodiscard]] inline SignalledPut signalled_put(const RemoteBuffer& remote, std::uintptr_t address,
                                                std::span<const std::byte> data,
                                                const RemoteBuffer& signal,
                                                std::uintptr_t counter) noexcept {
  return {record_of(wire::Kind::put, remote_window(remote), address, data.size()), data.data(),
          record_of(wire::Kind::signal, remote_window(signal), counter, sizeof(std::uint64_t))};
}

/// A channel that gathers small and strided requests into a batch for each rank. The derived class
/// decides when and how a batch is sent, and moves the long runs, which are never staged.
///
/// A thread that may not enter MPI can still put and accumulate. All its requests are staged until
/// a thread that may enter MPI completes them.
class AggregatingChannel : public Channel {
 public:
  struct Limits {
    std::size_t long_run;                    ///< From this size a run is not staged.
    std::size_t long_signalled_run;          ///< The same for a put that is one run, with a signal.
    std::size_t full_batch;                  ///< A batch is sent before it passes this weight.
    std::size_t largest_piece = 128 * kib;   ///< The most bytes in one record,
    std::size_t bulk_piece = largest_piece;  ///< unless the request is large.

    /// The most bytes in one record of a get or an accumulate, if that differs from a put.
    std::optional<std::size_t> other_piece = std::nullopt;

    /// What a get adds to the weight of its batch, besides its record and its result.
    std::size_t get_weight = 0;
  };

  /// For batches that travel as MPI's messages.
  [[nodiscard]] static Limits message_limits();

  SequenceNumber submit(const RoutedTransfer& transfer) final;
  SequenceNumber put_small(const RemoteBuffer& remote, std::uintptr_t address,
                           std::span<const std::byte> data, PutCursor* cursor) final;
  SequenceNumber accumulate_run(const RemoteBuffer& remote, std::uintptr_t address,
                                std::span<const std::byte> data, Operation operation) final;
  void close_cursor() noexcept final;
  void submit_pending() final;
  void throw_remote_error() final;
  void wait_until_unused(const CopyPlan::Bounds& memory) final;
  [[nodiscard]] bool may_use(const CopyPlan::Bounds& memory) const final {
    return borrowed_.overlaps(memory) && !is_idle();
  }
  void join(ChannelRegistry& channels) final;
  void interrupt() final;
  void end_fence() override;
  [[nodiscard]] bool has_only_open_writes_to(int rank) const override;
  std::uint64_t send_with_call(int rank, HandlerId handler,
                               std::span<const std::byte> payload) final;

 protected:
  using Stage = AmTransport::Stage;

  /// A run, or `largest_call` bytes of one.
  struct Chunk {
    std::uintptr_t remote_address;
    Batch::Rendezvous local;
  };

  AggregatingChannel(const Team& team, AmTransport& am, const Limits& limits)
      : team_(team), am_(am), limits_(limits) {
    share_among_threads();
  }

  /// Starts a chunk of a transfer, and returns the id of the batch that it completes with.
  virtual std::uint64_t move_in_place(const RoutedTransfer& transfer, const Chunk& chunk) = 0;

  /// Called after the last chunk.
  virtual void end_in_place(const RoutedTransfer& /*transfer*/) {}

  /// Starts a batch that nobody is waiting for yet.
  virtual void dispatch(int rank, Batch&& batch) = 0;

  /// Whether a full batch should stay open.
  [[nodiscard]] virtual bool may_grow(int /*rank*/, const Batch& /*batch*/) const { return false; }

  /// Adds a chunk to the open batch as a rendezvous, and returns the id of that batch.
  std::uint64_t add_rendezvous(const RoutedTransfer& transfer, const Chunk& chunk);

  /// Sends a batch through the AmTransport.
  [[gnu::always_inline]] void send(int rank, Batch&& batch, bool wants_ack) {
    const std::uint64_t id = batch.id;
    const bool has_room = am_.send(rank, std::move(batch), wants_ack);
    last_sent_.find_or_add(rank) = id;
    if (!has_room) am_.await_room(rank);
  }

  /// These wait for the batches that were given to `send`.
  void complete_sent(int rank);
  void complete_all_sent();
  void complete_sent_locally();

  /// Checks that this thread may enter MPI, and returns the open batch to a rank, or opens one.
  Batch& batch_to(const RemoteBuffer& remote, const char* operation);

  [[nodiscard]] const Batch* open_batch(int rank) const { return open_.find(rank); }
  [[nodiscard]] std::optional<Batch> take_batch(int rank);

  /// Undoes `take_batch`.
  void reopen(int rank, Batch&& batch);

  /// Takes each open batch, and calls `visit(rank, batch)` with it.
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
  AmTransport& am_;
  std::shared_ptr<RemoteErrorSlot> error_ = std::make_shared<RemoteErrorSlot>();
  RankMap<std::uint64_t> last_sent_;  // the last batch that `send` gave each rank, until complete

 private:
  using Part = std::pair<const Allocation*, int>;  // a buffer and a rank

  [[nodiscard]] bool goes_in_place(const RoutedTransfer& transfer) const;
  [[nodiscard]] std::size_t piece_bytes(const RoutedTransfer& transfer) const;
  std::uint64_t stage(const RoutedTransfer& transfer);
  Batch& batch_with_room(const RemoteBuffer& remote, std::size_t bytes);
  [[nodiscard]] std::size_t room_to_top_up(int rank, std::size_t bytes);
  [[nodiscard]] std::size_t room_in(const Batch& batch) const noexcept;
  [[nodiscard]] Batch begin_batch(std::size_t bytes);
  Batch& open_batch_to(const RemoteBuffer& remote, std::size_t bytes);
  void borrow(const CopyPlan::Bounds& memory);
  SequenceNumber in_place(const RoutedTransfer& transfer, Side local);

  Limits limits_;
  std::weak_ptr<ChannelRegistry> registry_;  // until the area is closed
  CopyPlan::Bounds borrowed_;  // spans the local memory used in place since it was last idle
  RankMap<Batch> open_;
  std::size_t weight_ = 0;  // of all open batches
  int latest_rank_ = -1;
  Batch* latest_ = nullptr;
  Part last_put_{};              // of the latest `put_small`; it is only compared
  PutCursor* cursor_ = nullptr;  // while it is open, into `latest_`
  bool was_scattering_ = false;  // whether the last two puts that it took were apart
};

}  // namespace transom::detail
