#pragma once

#include "mpi/comm/rank_map.hpp"
#include "mpi/comm/send_queue.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/batch/executor.hpp"

#include <transom/export.hpp>

#include <atomic>
#include <chrono>
#include <deque>
#include <list>
#include <mutex>

namespace transom::detail {

/// Sends an area's batches as two-sided messages, and serves those of other ranks. Any thread that
/// may enter MPI may call it.
///
/// It keeps nothing for a rank unless a batch to or from that rank is unfinished. A target answers
/// only when asked to, and an answer covers all earlier batches.
class MpiAmTransport final : public AmTransport, public ProgressSource {
 public:
  MpiAmTransport(const Team& team, const WindowPool& pool) : AmTransport(team), pool_(pool) {}

  [[nodiscard]] std::uint64_t next_batch_id() noexcept { return ++last_id_; }
  [[nodiscard]] Batch open_batch(std::shared_ptr<RemoteErrorSlot> sender) override;
  [[nodiscard]] bool send(int rank, Batch&& batch, bool prompt) override;

  /// It asks for an answer if need be.
  [[nodiscard]] bool has_reached(Stage stage, int rank, std::uint64_t batch_id) override;

  /// Whether all batches that have been sent are complete. It asks for answers if not.
  [[nodiscard]] bool is_quiet();

  /// Sends an empty batch, whose answer shows that the way to `rank` is clear.
  void ping(int rank);

  /// All ranks must add the same handlers in the same order, each before any rank calls it.
  [[nodiscard]] TRANSOM_EXPORT HandlerId add_handler(Handler handler);

  /// Has `rank` run a handler, after all batches sent to it so far. The payload may have up to
  /// `wire::largest_record` bytes. A handler must use the second, as it runs under the lock.
  TRANSOM_EXPORT void call(int rank, HandlerId handler, std::span<const std::byte> payload);
  TRANSOM_EXPORT void call_from_handler(int rank, HandlerId handler,
                                        std::span<const std::byte> payload);

  /// For a window that is revoked: whether a request that came before is still at work on it.
  [[nodiscard]] bool is_at_work_on(const Window& window);

  /// Orders this thread's loads and stores with those of any thread that serves.
  void synchronize() { const std::scoped_lock lock(mutex_); }

  /// After all ranks have settled, waits until MPI has let go of the last answers.
  void finish();

  ProgressResult progress(unsigned polls) override;

 private:
  /// What a batch has yet to do to this rank's memory.
  struct LocalCompletion {
    Batch batch;
    RequestSet rendezvous_list{};
  };

  struct Sent : SentBatch {
    using SentBatch::SentBatch;
    [[nodiscard]] bool is_complete() const {
      return is_acked && (!local || local->rendezvous_list.are_complete());
    }

    std::size_t unacked_weight = 0;  // of the batches since the last that requested an ack
    bool requests_ack = false;
    bool is_acked = false;
    std::unique_ptr<LocalCompletion> local{};
  };

  struct IncomingMessage {
    ByteBuffer message;
    RequestSet fragments{};
    bool continues = false;
    std::size_t landed = 0;  // bytes
  };

  /// The unfinished messages from one rank.
  struct PeerRecvState {
    PeerRecvState(const Team& team, const WindowPool& pool, const std::vector<Handler>& handlers,
                  int rank)
        : executor(team, pool, handlers, rank) {}
    BatchExecutor executor;
    std::list<IncomingMessage> incoming_messages;
  };

  [[nodiscard]] BatchesByRank request_acks() override;
  [[nodiscard]] std::size_t count_unfinished(int rank) override;
  [[nodiscard]] Congestion congestion(int rank) override;

  // All the rest need the lock.
  void post(int rank, Batch&& batch, bool wants_ack);
  [[nodiscard]] Batch empty_batch() { return {++last_id_, send_queue_.spare()}; }
  [[nodiscard]] BatchesByRank request_all_acks();
  void retire_acked(int rank);
  [[nodiscard]] bool receive(unsigned polls);
  [[nodiscard]] bool take(int rank, PeerRecvState& origin, IncomingMessage& incoming);
  [[nodiscard]] bool advance(int rank, PeerRecvState& origin);
  void take_reply(int rank, const wire::MessageHeader& header, std::span<const std::byte> body);

  const WindowPool& pool_;
  std::mutex mutex_;
  std::atomic<std::uint64_t> last_id_ = 0;
  SendQueue send_queue_;
  FlowControl<Sent> sent_;
  std::vector<Handler> handlers_;
  RankMap<PeerRecvState> origins_;
  std::list<IncomingMessage> spare_messages_;  // one at most
};

}  // namespace transom::detail
