#pragma once

#include "mpi/comm/ordered_messages.hpp"
#include "mpi/comm/rank_map.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/transport/batch/am_transport.hpp"
#include "mpi/transport/batch/executor.hpp"
#include "mpi/window/claim_window.hpp"

#include <transom/export.hpp>

#include <functional>
#include <mutex>

namespace transom::detail {

/// Sends an area's batches as two-sided messages, and executes those of other ranks. Any thread
/// that may enter MPI may call it.
///
/// Every message acks the batches that its sender has finished, so a target sends an ack by itself
/// only when it is asked to. Only a few counts are kept for a rank with no unfinished batch.
class TRANSOM_EXPORT MpiAmTransport final : public AmTransport,
                                            public ProgressSource,
                                            private OrderedMessages::Receiver {
 public:
  MpiAmTransport(const Team& team, const WindowPool& pool);

  [[nodiscard]] std::uint64_t next_batch_id() noexcept {
    const std::scoped_lock lock(mutex_);
    return ++last_id_;
  }
  [[nodiscard]] Batch new_batch(std::size_t bytes) override;
  [[nodiscard]] bool send(int rank, Batch&& batch, bool wants_ack) override;
  [[nodiscard]] Started send_signalled(int rank, const SignalledPut& put,
                                       const std::shared_ptr<RemoteErrorSlot>& sender) override;

  /// Asks for an ack if it needs one.
  [[nodiscard]] bool has_reached(Stage stage, int rank, std::uint64_t batch_id) override;

  void ask_all_for_acks();

  /// Whether all batches that have been sent are complete. It asks for acks if not.
  [[nodiscard]] bool is_quiet();

  /// Like `complete_all`, but leaves the batches to `rank` in flight if they bring nothing back.
  /// It then returns the last of them.
  [[nodiscard]] std::optional<std::uint64_t> complete_all_but(int rank);

  /// A batch that its target executes only if it can claim it. Its owner must `release` its
  /// message.
  struct Revocable {
    std::uint64_t id = 0;
    std::uint64_t sequence = 0;
    std::shared_ptr<RemoteErrorSlot> sender{};
    Outgoing outgoing{};
    std::shared_ptr<const Batch> gets{};  ///< If it has any: the batch, with their deliveries.
  };

  struct Receipt {
    std::uint64_t id;
    std::uint64_t sequence;
    std::uint64_t acked;  ///< The sequence number up to which its target had acked.
  };

  /// Both do nothing if flow control forbids it. The first leaves the message in `sent`, and the
  /// second keeps none. `set_claims` must have been called on all ranks.
  [[nodiscard]] std::optional<Receipt> send_revocable(int rank, Batch& batch, bool wants_ack,
                                                      Revocable& sent);
  [[nodiscard]] std::optional<Receipt> send_revocable(
      int rank, const SignalledPut& put, const std::shared_ptr<RemoteErrorSlot>& sender);
  void release(Outgoing outgoing);
  void set_claims(ClaimWindow& claims);

  struct Backlog {
    std::uint64_t acked;  ///< The sequence number up to which that rank has acked.
    Congestion congestion;
  };
  [[nodiscard]] Backlog backlog(int rank);

  /// Sends an empty batch, whose ack shows that `rank` has executed all earlier ones.
  void ping(int rank);

  /// Only for an area that `uses_mpi()`, as no other polls this transport.
  /// All ranks must add the same handlers in the same order, each before any rank calls it.
  [[nodiscard]] HandlerId add_handler(Handler handler);

  /// Has `rank` run a handler, after all batches sent to it so far. The payload may have up to
  /// `wire::largest_record` bytes. Handlers hold the lock, and so must use `call_from_handler`.
  void call(int rank, HandlerId handler, std::span<const std::byte> payload);
  void call_from_handler(int rank, HandlerId handler, std::span<const std::byte> payload);

  /// A `call` that needs no ack, as its target is bound to wait for it. If the caller
  /// `awaits_earlier` batches, and those have not asked for an ack, it does.
  void post(int rank, HandlerId handler, std::span<const std::byte> payload, bool awaits_earlier);
  [[nodiscard]] bool has_handlers() const noexcept override { return true; }

  /// A `post` that waits to stand in for the next bare ack to `rank`, or else for `send_deferred`.
  /// Only one may wait at a time.
  void post_deferred(int rank, HandlerId handler, std::span<const std::byte> payload);
  void send_deferred();

  /// Whether an earlier request still accesses a window that has been revoked.
  [[nodiscard]] bool is_accessing(const Window& window);

  /// Orders this thread's loads and stores with those of any thread that makes progress.
  void synchronize() { const std::scoped_lock lock(mutex_); }

  /// Once all ranks are quiet, waits until MPI has sent the last replies.
  void finish();

  ProgressResult progress(unsigned polls) override;

 private:
  using Header = wire::MessageHeader;

  /// What a batch has yet to do to this rank's memory.
  struct LocalCompletion {
    void start_rendezvous(const Team& team, int rank);

    Batch batch;
    RequestSet rendezvous{};
  };

  struct Sent : SentBatch {
    using SentBatch::SentBatch;

    std::uint64_t sequence = 0;
    bool wants_ack = false;
    std::shared_ptr<LocalCompletion> local{};
  };

  /// The sequence numbers up to which a rank has finished this one's batches, and the reverse.
  struct Acks {
    std::uint64_t received = 0;
    std::uint64_t given = 0;
    std::uint64_t due = 0;           // the last batch that was sent
    std::size_t unasked_weight = 0;  // of the batches since the last that asked for an ack
  };

  /// How a batch has left.
  struct Departure {
    std::uint64_t sequence;
    bool wants_ack;
    std::uint64_t acked;  // by its target, until then
  };

  struct PostedCall {
    int rank;
    ByteBuffer message;
  };

  // All the rest need the lock.
  [[nodiscard]] BatchesByRank request_acks() override { return request_acks_but(MPI_PROC_NULL); }
  [[nodiscard]] BatchesByRank request_acks_but(int spared);
  void retire_complete(int rank) override;
  [[nodiscard]] std::size_t count_unfinished(int rank) const override { return sent_.count(rank); }
  [[nodiscard]] Congestion congestion(int rank) const override { return sent_.congestion(rank); }
  Departure depart(int rank, Header header, std::size_t weight, Outgoing& outgoing);
  Sent& keep(int rank, Sent&& sent, const Departure& departure);
  Departure start_batch(Header::Kind kind, int rank, Batch& batch, bool wants_ack,
                        Outgoing& outgoing);
  Departure start_signalled(Header::Kind kind, int rank, const SignalledPut& put,
                            const std::shared_ptr<RemoteErrorSlot>& sender);
  void send_batch(int rank, Batch&& batch, bool wants_ack);
  std::uint64_t start_message(int rank, Header header, const Acks& acks, Outgoing& outgoing);
  [[nodiscard]] PostedCall make_call(int rank, HandlerId handler,
                                     std::span<const std::byte> payload);
  void send_call(PostedCall call);
  void send_reply(int origin, BatchExecutor::Reply reply, bool was_revoked, const Acks& acks);
  void send_ping(int rank) { send_batch(rank, empty_batch(), true); }
  [[nodiscard]] Batch empty_batch(std::size_t bytes = 0) {
    return {++last_id_, messages_.spare(bytes)};
  }

  [[nodiscard]] bool deliver(int source, std::span<const std::byte> message) override;
  [[nodiscard]] bool execute(int origin, const Header& header, std::span<const std::byte> records,
                             Acks& acks);
  void handle_reply(int rank, const Header& header, std::span<const std::byte> body);

  const WindowPool& pool_;
  std::uint64_t last_id_ = 0;
  OrderedMessages messages_;
  Outgoing signalled_;  // for each SignalledPut, as MPI has mostly sent the last one at once
  std::optional<PostedCall> deferred_;
  FlowControl<Sent> sent_;
  RankMap<Acks> acks_;
  std::vector<Handler> handlers_;
  RankMap<BatchExecutor> executors_;  // for the latest origin, and those with unfinished batches
  int latest_origin_ = MPI_PROC_NULL;
  ClaimWindow* claims_ = nullptr;
};

}  // namespace transom::detail
