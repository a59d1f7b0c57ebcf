#pragma once

#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/gasnet/inflight_batch.hpp"
#include "mpi/transport/transport.hpp"

#include <atomic>

namespace transom::detail::gasnet {

/// GASNet-EX's transfers and active messages, on windows whose memory is a GasnetSegment. It keeps
/// nothing for a rank unless a batch to that rank is unfinished.
class Transport final : public detail::Transport, private AmTransport, private ProgressSource {
 public:
  explicit Transport(const TransportContext& context)
      : AmTransport(context.team), pool_(context.pool) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void quiet() override { complete_all(); }

  [[nodiscard]] ProgressSource* progress_source() noexcept override { return this; }
  [[nodiscard]] bool is_quiet() override;

 private:
  [[nodiscard]] Batch new_batch(std::size_t bytes) override;
  [[nodiscard]] bool send(int rank, Batch&& batch, bool wants_ack) override;
  void await_room(int rank) override;
  [[nodiscard]] bool has_reached(Stage stage, int rank, std::uint64_t batch_id) override;
  [[nodiscard]] BatchesByRank request_acks() override { return sent_.newest(); }
  void retire_complete(int rank) override;
  [[nodiscard]] std::size_t count_unfinished(int rank) const override { return sent_.count(rank); }
  [[nodiscard]] Congestion congestion(int rank) const override { return sent_.congestion(rank); }
  ProgressResult progress(unsigned polls) override;

  const WindowPool& pool_;
  std::uint64_t last_id_ = 0;
  ByteBuffer spare_;
  FlowControl<InflightBatch> sent_;
};

}  // namespace transom::detail::gasnet
