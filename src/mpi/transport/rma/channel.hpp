#pragma once

#include "mpi/transport/batch/aggregating_channel.hpp"
#include "mpi/transport/rma/pending_ops.hpp"
#include "mpi/transport/rma/transport.hpp"

#include <memory>
#include <unordered_map>

namespace transom::detail::rma {

/// Long runs go to MPI at once. A batch is kept until it has to be completed. At a fence its target
/// is bound to make progress, so it is sent as one message; otherwise it becomes one-sided calls.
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
  void flush_for_fence() override;
  void retire() override;
  [[nodiscard]] bool is_idle() const override { return !has_open_batches() && pending_.empty(); }

 private:
  std::uint64_t move_in_place(const RoutedTransfer& transfer, const Chunk& chunk) override;
  void dispatch(int rank, Batch&& batch) override;
  PendingOps& pending_to(int rank, std::uint64_t batch_id);
  [[nodiscard]] PendingOps* start(int rank, SequenceNumber sequence);
  void raise(const RemoteBuffer& signal, std::uintptr_t counter);
  void complete_remote(int rank);
  void complete_all_remote();

  std::shared_ptr<Transport> transport_;
  std::unordered_map<int, PendingOps> pending_;
  std::size_t weight_ = 0;  // of the calls issued since `pending_` was last empty
};

}  // namespace transom::detail::rma
