#pragma once

#include "mpi/post/applier.hpp"
#include "mpi/post/batch.hpp"
#include "mpi/post/pending.hpp"
#include "mpi/progress.hpp"

#include <atomic>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

namespace transom::detail {

/// Sends an area's batches as two-sided messages, and serves those of other ranks. Any thread that
/// may enter MPI may call it.
///
/// It keeps nothing for a rank unless a batch to or from that rank is unfinished. A target answers
/// only when asked to, and an answer covers all earlier batches.
class Messenger final : public Service {
 public:
  /// How far a batch has come.
  enum class Stage : std::uint8_t { local_end_free, complete };

  Messenger(const Team& team, const WindowPool& pool) : team_(team), pool_(pool) {}

  [[nodiscard]] std::uint64_t next_batch_id() noexcept { return ++last_id_; }
  [[nodiscard]] Batch open_batch();

  /// Blocks while too much is unanswered. With `prompt`, it asks for an answer at once.
  void send(int rank, Batch batch, bool prompt);

  /// Whether a batch that was sent, and its sender's before it, have come that far. It asks for an
  /// answer if need be. Throws Error if the rank has refused a request since that was last
  /// reported.
  [[nodiscard]] bool has_reached(Stage stage, int rank, std::uint64_t batch_id);
  void await(Stage stage, int rank, std::uint64_t batch_id);

  /// Completes all batches that have been sent.
  void settle();

  /// Orders this thread's loads and stores with those of any thread that serves.
  void synchronize() { const std::scoped_lock lock(mutex_); }

  /// After all ranks have settled, waits until MPI has let go of the last answers.
  void finish();

  Served serve() override;

 private:
  struct Sent {
    Batch batch;
    std::size_t weight;
    bool asks;
    bool answered = false;
    Transfers bulks{};
  };

  /// The unfinished batches to one rank, oldest first.
  struct Link {
    std::deque<Sent> sent;
    std::size_t weight = 0;
    std::size_t unasked_weight = 0;
  };

  struct Arrival {
    Bytes message;
    Transfers fragments{};
    bool continues = false;
  };

  /// The unfinished messages from one rank.
  struct Origin {
    Origin(const Team& team, const WindowPool& pool, int rank) : applier(team, pool, rank) {}
    Applier applier;
    std::list<Arrival> arrivals;
  };

  void post(int rank, Link& link, Batch batch, bool asks);
  void ask(int rank, Link& link);
  void retire_answered(int rank);
  void report_refusal(int rank);
  [[nodiscard]] bool receive();
  [[nodiscard]] bool advance(int rank, Origin& origin);
  void take_answer(int rank, const wire::Envelope& envelope, std::span<const std::byte> body);

  const Team& team_;
  const WindowPool& pool_;
  std::mutex mutex_;
  std::atomic<std::uint64_t> last_id_ = 0;
  Outgoing outgoing_;
  std::unordered_map<int, Link> links_;
  std::size_t weight_ = 0;  // of all links
  std::unordered_map<int, Origin> origins_;
  std::unordered_map<int, std::string> refusals_;
};

}  // namespace transom::detail
