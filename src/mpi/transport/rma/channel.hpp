#pragma once

#include "mpi/transport/batch/aggregating_channel.hpp"
#include "mpi/transport/rma/pending_ops.hpp"
#include "mpi/transport/rma/transport.hpp"

#include <memory>
#include <unordered_map>

namespace transom::detail::rma {

/// A batch is kept until it has to be completed. At a fence its target is bound to make progress,
/// so it is sent as one message. Otherwise it becomes one-sided calls, unless the transport has
/// RevocableBatches and a message is faster: for a signal, and for requests of many runs.
///
/// Long runs go to MPI at once. But where one-sided calls need the target's help they gain nothing
/// by that, so with RevocableBatches they wait in the batch, in case a fence comes next.
class Channel final : public AggregatingChannel {
 public:
  explicit Channel(std::shared_ptr<Transport> transport);
  ~Channel() override;

  std::uint64_t update(const RemoteBuffer& remote, std::uintptr_t element,
                       const AtomicOp& how) override;
  void notify(const RemoteBuffer& remote, std::uintptr_t counter) override;
  SequenceNumber put_small_and_notify(const RemoteBuffer& remote, std::uintptr_t address,
                                      std::span<const std::byte> data, const RemoteBuffer& signal,
                                      std::uintptr_t counter) override;
  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override;
  void flush(int rank) override;
  void flush() override;
  void begin_fence() override;
  void end_fence() override;
  [[nodiscard]] bool has_only_open_writes_to(int rank) const override {
    // Another thread could turn the batch into one-sided calls before it is sent.
    return !team_.is_threaded() && pending_.empty() &&
           AggregatingChannel::has_only_open_writes_to(rank);
  }
  void retire() override;
  [[nodiscard]] bool is_idle() const override {
    return !has_open_batches() && pending_.empty() && last_revocable_.empty() && last_sent_.empty();
  }

 private:
  using Caller = RevocableBatches::Caller;

  std::uint64_t move_in_place(const RoutedTransfer& transfer, const Chunk& chunk) override;
  void dispatch(int rank, Batch&& batch) override {
    dispatch(rank, std::move(batch), std::nullopt);
  }
  void dispatch(int rank, Batch&& batch, std::optional<Caller> awaited_by);
  [[nodiscard]] bool may_grow(int rank, const Batch& batch) const override;
  [[nodiscard]] bool is_faster_as_message(int rank, const Batch& batch,
                                          std::optional<Caller> awaited_by) const;
  [[nodiscard]] bool try_send(int rank, Batch& batch, bool wants_ack);
  void complete_revocable_gets(int rank);
  void prepare_signal(int rank);
  void replay_signalled(int rank, Batch&& batch);
  void replay(int rank, Batch&& batch);
  [[nodiscard]] bool are_messages_complete(int rank, SequenceNumber sequence, Caller caller);
  PendingOps& pending_to(int rank, std::uint64_t batch_id);
  [[nodiscard]] PendingOps* start(int rank, SequenceNumber sequence, Caller caller);
  void raise(const RemoteBuffer& signal, std::uintptr_t counter);
  void complete_remote(int rank);
  void complete_all_remote();

  std::shared_ptr<Transport> transport_;
  bool prefers_messages_;                  // for all that may be sent as one, and is not small
  RankMap<std::uint64_t> last_revocable_;  // the last such batch to each rank, until complete
  RankMap<std::uint64_t> last_with_gets_;  // of those
  std::unordered_map<int, PendingOps> pending_;
  std::size_t weight_ = 0;  // of the calls issued since `pending_` was last empty
};

}  // namespace transom::detail::rma
