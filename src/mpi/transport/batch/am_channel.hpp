#pragma once

#include "mpi/transport/batch/aggregating_channel.hpp"

namespace transom::detail {

/// A channel that sends everything through an AmTransport. A batch is sent when it is full, when it
/// gets a signal or a long run, or when something waits for it.
class AmChannel final : public AggregatingChannel {
 public:
  AmChannel(const Team& team, AmTransport& am, const Limits& limits)
      : AggregatingChannel(team, am, limits) {}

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
  void retire() override;
  [[nodiscard]] bool is_idle() const override { return !has_open_batches() && last_sent_.empty(); }

 private:
  std::uint64_t move_in_place(const RoutedTransfer& transfer, const Chunk& chunk) override {
    return add_rendezvous(transfer, chunk);
  }
  void end_in_place(const RoutedTransfer& transfer) override;
  void dispatch(int rank, Batch&& batch) override { send(rank, std::move(batch), false); }

  [[nodiscard]] bool start(int rank, SequenceNumber sequence, bool wants_ack);
};

}  // namespace transom::detail
