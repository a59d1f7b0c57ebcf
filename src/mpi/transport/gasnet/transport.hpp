#pragma once

#include "mpi/comm/rank_map.hpp"
#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/gasnet/inflight_batch.hpp"
#include "mpi/transport/transport.hpp"

#include <atomic>
#include <list>
#include <mutex>

namespace transom::detail::gasnet {

/// GASNet-EX's transfers and active messages, on windows that are Plots. It keeps nothing for a
/// rank unless a batch to that rank is unfinished.
class Transport final : public detail::Transport, private AmTransport, private ProgressSource {
 public:
  explicit Transport(const TransportContext& context)
      : AmTransport(context.team), pool_(context.pool) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void quiet() override { complete_all(); }
  void synchronize() override { std::atomic_thread_fence(std::memory_order_seq_cst); }
  [[nodiscard]] ProgressSource* progress_source() noexcept override { return this; }
  [[nodiscard]] bool is_quiet() override;

 private:
  /// The unfinished batches to one rank, oldest first.
  struct Link {
    // Not default member values, which Clang 14 does not see from within this class.
    Link() : weight(0), withheld(0) {}

    std::list<InflightBatch> batches;
    std::size_t weight;
    std::size_t withheld;  // signals
  };

  [[nodiscard]] Batch open_batch(std::shared_ptr<RemoteErrorSlot> sender) override;
  [[nodiscard]] bool send(int rank, Batch&& batch, bool prompt) override;
  void await_room(int rank) override;
  [[nodiscard]] bool has_reached(Stage stage, int rank, std::uint64_t batch_id) override;
  [[nodiscard]] BatchesByRank request_acks() override;
  [[nodiscard]] std::size_t count_unfinished(int rank) override;
  ProgressResult progress(unsigned polls) override;

  /// These need the lock. They release signals, and retire what is complete.
  [[nodiscard]] Link* advance(int rank);
  [[nodiscard]] bool advance(Link& link);

  const WindowPool& pool_;
  std::mutex mutex_;
  std::uint64_t last_id_ = 0;
  ByteBuffer spare_;
  RankMap<Link> links_;
  std::size_t weight_ = 0;  // of all links
};

}  // namespace transom::detail::gasnet
