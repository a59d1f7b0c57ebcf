#pragma once

#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/wait.hpp"

#include <transom/dma/detail/progress.hpp>
#include <transom/export.hpp>

#include <mpi.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

namespace transom::detail {

/// The tags of this layer's messages on a team's communicators. Each higher layer continues the
/// numbering where the layer below ends.
enum CommTag : int { never_sent_tag, outcome_tag, peer_tag, sparse_tag, comm_tags_end };

/// What will end a wait: a store to shared memory, any MPI traffic, or most likely an incoming
/// batch.
enum class PollMode : std::uint8_t { memory, mpi, batch };

/// The ranks of an area: its private communicators, who shares a node, and who may enter MPI.
class TRANSOM_EXPORT Team {
 public:
  /// Collective. `on_yield` may throw, to end the wait for ranks that will never come.
  explicit Team(MPI_Comm comm, std::optional<std::chrono::nanoseconds> timeout = {},
                const std::function<void()>& on_yield = no_op);

  [[nodiscard]] MPI_Comm comm() const noexcept { return comm_.get(); }
  [[nodiscard]] int rank() const noexcept { return wait_policy_.rank; }
  [[nodiscard]] const WaitPolicy& wait_policy() const noexcept { return wait_policy_; }
  [[nodiscard]] int size() const noexcept { return size_; }

  [[nodiscard]] bool spans_nodes() const noexcept { return static_cast<bool>(node_); }
  [[nodiscard]] MPI_Comm node() const noexcept { return spans_nodes() ? node_.get() : comm(); }

  /// The ranks on this node, ascending, and the position of one among them.
  [[nodiscard]] std::span<const int> node_ranks() const noexcept { return node_ranks_; }
  [[nodiscard]] std::optional<std::size_t> node_rank_of(int rank) const noexcept {
    const auto guess =
        static_cast<std::size_t>(rank - node_ranks_.front());  // if they are adjacent
    if (guess < node_ranks_.size() && node_ranks_[guess] == rank) return guess;
    return search_node_ranks(rank);
  }
  [[nodiscard]] std::size_t node_rank() const noexcept { return node_rank_; }

  /// The first rank of each node. Null on the others, and if there is only one node.
  [[nodiscard]] MPI_Comm leaders() const noexcept { return leaders_.get(); }

  /// Translates a rank in `leaders()` to one in `comm()`.
  [[nodiscard]] int rank_of_leader(int leader) const;

  /// What `MPI_Group_compare` says of these ranks and those of `other`. Open MPI 5 cannot compare
  /// the communicators if only one is of a session.
  [[nodiscard]] int compare(MPI_Comm other) const;

  /// Whether these are all the ranks of `MPI_COMM_WORLD`.
  [[nodiscard]] bool spans_job() const { return compare(MPI_COMM_WORLD) != MPI_UNEQUAL; }

  /// Whether threads may be in MPI at the same time.
  [[nodiscard]] bool allows_any_thread() const noexcept { return level_ == MPI_THREAD_MULTIPLE; }

  /// Whether threads other than the one that built the team may make calls that need MPI.
  [[nodiscard]] bool is_threaded() const noexcept { return level_ >= MPI_THREAD_SERIALIZED; }

  /// Whether this thread may make a call that needs MPI. At `MPI_THREAD_SERIALIZED` the application
  /// must serialize such a call with its own MPI calls.
  [[nodiscard]] bool may_enter_mpi() const noexcept { return is_threaded() || is_builder(); }

  /// Throws InvalidState, naming `operation`, unless `may_enter_mpi()`.
  void require_mpi(const char* operation) const {
    if (!may_enter_mpi()) throw_wrong_thread(operation);
  }

  /// Lets the calling thread enter MPI, to free an area that no other thread is using.
  void adopt_thread() noexcept { state_->thread = std::this_thread::get_id(); }

  /// Makes progress for all areas of the process, and polls MPI if this thread may enter it.
  void progress() const;

  /// Like `progress`, for a wait that this area's traffic will end. Each area costs a poll of the
  /// network, so the other areas are polled only every few turns.
  void progress_own(PollMode mode) const;
  void set_arbiter(NoticeArbiter& arbiter) noexcept { wait_policy_.arbiter = &arbiter; }
  void set_progress_source(ProgressSource& progress_source) noexcept {
    state_->progress_source = &progress_source;
  }

  /// Waits for `done` while making progress. See `WaitTimer::check` for `what` and the errors.
  /// If the wait sleeps, the Doorbell that `bell` returns wakes it early.
  template <class Done, class What, class OnYield = decltype(no_op), class Bell = decltype(no_bell)>
  void wait_until(PollMode mode, Done&& done, const What& what, const OnYield& on_yield = {},
                  const Bell& bell = {}) const {
    make_progress();
    wait_in_turns(wait_policy_, done, what, on_yield, [&](Backoff& backoff) {
      if (mode != PollMode::memory) {
        backoff.pause_after_mpi(bell());
        progress_own(mode);
      } else if (backoff.pause(bell())) {
        progress();
      }
    });
  }

  /// Waits while MPI holds memory of the caller's, so a failure ends the job.
  template <class Done>
  void wait_to_the_end(const char* what, Done&& done) const noexcept {
    or_end_job(uncancellable, [&] { wait_until(PollMode::mpi, done, what); });
  }

 private:
  [[noreturn]] static void throw_wrong_thread(const char* operation);
  [[nodiscard]] bool is_builder() const noexcept {
    return std::this_thread::get_id() == state_->thread.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::optional<std::size_t> search_node_ranks(int rank) const noexcept;
  void progress_or_probe() const;
  void find_node_ranks();

  Comm comm_;
  Comm node_;
  Comm leaders_;
  WaitPolicy wait_policy_;
  int size_ = 0;
  std::vector<int> node_ranks_;
  std::size_t node_rank_ = 0;
  /// What other threads read while it may change.
  struct State {
    std::atomic<std::thread::id> thread = std::this_thread::get_id();
    std::atomic<ProgressSource*> progress_source = nullptr;
  };
  std::unique_ptr<State> state_ = std::make_unique<State>();
  int level_ = MPI_THREAD_SINGLE;
};

/// The end of every message about a thread that may not enter MPI.
inline constexpr const char* thread_rule =
    "below MPI_THREAD_SERIALIZED only the thread that built the area may enter MPI. Make the call "
    "from that thread, or ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE";

}  // namespace transom::detail
