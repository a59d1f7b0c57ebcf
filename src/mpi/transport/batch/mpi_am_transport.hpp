#pragma once

#include "mpi/comm/rank_map.hpp"
#include "mpi/comm/send_queue.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/batch/executor.hpp"

#include <transom/export.hpp>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

namespace transom::detail {

/// Sends an area's batches as two-sided messages, and executes those of other ranks. Any thread
/// that may enter MPI may call it.
///
/// It keeps nothing for a rank unless a batch to or from that rank is unfinished. A target acks
/// only when asked to, and an ack covers all earlier batches.
class TRANSOM_EXPORT MpiAmTransport final : public AmTransport, public ProgressSource {
 public:
  MpiAmTransport(const Team& team, const WindowPool& pool) : AmTransport(team), pool_(pool) {}

  [[nodiscard]] std::uint64_t next_batch_id() noexcept { return ++last_id_; }
  [[nodiscard]] Batch new_batch() override;
  [[nodiscard]] bool send(int rank, Batch&& batch, bool wants_ack) override;

  /// Requests an ack if it needs one.
  [[nodiscard]] bool has_reached(Stage stage, int rank, std::uint64_t batch_id) override;

  /// Whether all batches that have been sent are complete. It requests acks if not.
  [[nodiscard]] bool is_quiet();

  /// Sends an empty batch, whose ack shows that `rank` has executed all earlier ones.
  void ping(int rank);

  /// Only for an area that `uses_mpi()`, as no other polls this transport.
  /// All ranks must add the same handlers in the same order, each before any rank calls it.
  [[nodiscard]] HandlerId add_handler(Handler handler);

  /// Has `rank` run a handler, after all batches sent to it so far. The payload may have up to
  /// `wire::largest_record` bytes. Handlers hold the lock, and so must use `call_from_handler`.
  void call(int rank, HandlerId handler, std::span<const std::byte> payload);
  void call_from_handler(int rank, HandlerId handler, std::span<const std::byte> payload);

  /// Whether an earlier request still accesses a window that has been revoked.
  [[nodiscard]] bool is_accessing(const Window& window);

  /// Orders this thread's loads and stores with those of any thread that makes progress.
  void synchronize() { const std::scoped_lock lock(mutex_); }

  /// Once all ranks are quiet, waits until MPI has sent the last replies.
  void finish();

  ProgressResult progress(unsigned polls) override;

 private:
  /// What a batch has yet to do to this rank's memory.
  struct LocalCompletion {
    Batch batch;
    RequestSet rendezvous{};
  };

  struct Sent : SentBatch {
    using SentBatch::SentBatch;
    [[nodiscard]] bool is_complete() const {
      return is_acked && (!local || local->rendezvous.are_complete());
    }

    std::size_t unacked_weight = 0;  // of the batches since the last that requested an ack
    bool requests_ack = false;
    bool is_acked = false;
    std::unique_ptr<LocalCompletion> local{};
  };

  struct IncomingMessage {
    ByteBuffer message;
    RequestSet fragments{};
    bool continues = false;  // whether another fragment follows
    std::size_t received_bytes = 0;
  };

  /// The unfinished messages from one rank.
  struct PeerRecvState {
    PeerRecvState(const Team& team, const WindowPool& pool, const std::vector<Handler>& handlers,
                  int rank)
        : executor(team, pool, handlers, rank) {}
    BatchExecutor executor;
    std::list<IncomingMessage> messages;
  };

  // All the rest need the lock.
  [[nodiscard]] BatchesByRank request_acks() override;
  void retire_complete(int rank) override { sent_.retire(rank, std::mem_fn(&Sent::is_complete)); }
  [[nodiscard]] std::size_t count_unfinished(int rank) const override { return sent_.count(rank); }
  [[nodiscard]] Congestion congestion(int rank) const override { return sent_.congestion(rank); }
  void send_locked(int rank, Batch&& batch, bool wants_ack);
  [[nodiscard]] Batch empty_batch() { return {++last_id_, send_queue_.spare()}; }
  [[nodiscard]] bool receive(unsigned polls);
  [[nodiscard]] bool process(int rank, PeerRecvState& origin, IncomingMessage& incoming);
  [[nodiscard]] bool advance(int rank, PeerRecvState& origin);
  void handle_reply(int rank, const wire::MessageHeader& header, std::span<const std::byte> body);

  const WindowPool& pool_;
  std::atomic<std::uint64_t> last_id_ = 0;
  SendQueue send_queue_;
  FlowControl<Sent> sent_;
  std::vector<Handler> handlers_;
  RankMap<PeerRecvState> origins_;
  std::list<IncomingMessage> spare_messages_;  // one at most
};

}  // namespace transom::detail
