#pragma once

#include "mpi/backoff.hpp"
#include "mpi/handles.hpp"
#include "mpi/progress.hpp"

#include <mpi.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace transom::detail {

/// The tags of the library's messages on its own communicators.
enum Tag : int { never_sent_tag, agreement_tag, batch_tag, bulk_put_tag, bulk_get_tag, plan_tag };

/// What will end a wait.
enum class Awaited : std::uint8_t { memory, mpi, batch };

/// The ranks of an area: its private communicators, who shares a node, and who may enter MPI.
///
/// Its collectives are MPI's, and cannot be abandoned. They are for building an area, and for after
/// an Agreement has shown that every rank is taking part.
class Team {
 public:
  /// Collective.
  explicit Team(MPI_Comm comm);

  [[nodiscard]] MPI_Comm comm() const noexcept { return comm_.get(); }
  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }

  [[nodiscard]] bool spans_nodes() const noexcept { return static_cast<bool>(node_); }
  [[nodiscard]] MPI_Comm node() const noexcept { return spans_nodes() ? node_.get() : comm(); }

  /// The ranks on this node, ascending, and the position of one among them.
  [[nodiscard]] std::span<const int> neighbours() const noexcept { return neighbours_; }
  [[nodiscard]] std::optional<std::size_t> neighbour_index(int rank) const noexcept;
  [[nodiscard]] std::size_t own_index() const noexcept { return own_index_; }

  /// The first rank of each node. Null on the others, and if there is only one node.
  [[nodiscard]] MPI_Comm leaders() const noexcept { return leaders_.get(); }

  /// Whether these are all the ranks of `MPI_COMM_WORLD`.
  [[nodiscard]] bool spans_job() const;

  [[nodiscard]] bool allows_any_thread() const noexcept { return any_thread_; }
  [[nodiscard]] bool may_enter_mpi() const noexcept {
    return any_thread_ ||
           std::this_thread::get_id() == state_->thread.load(std::memory_order_relaxed);
  }

  /// Throws InvalidState, naming `operation`, unless `may_enter_mpi()`.
  void require_mpi(const char* operation) const {
    if (!may_enter_mpi()) throw_barred(operation);
  }

  /// Lets the calling thread enter MPI, to free an area that no other thread is using.
  void adopt_thread() noexcept { state_->thread = std::this_thread::get_id(); }

  /// Serves all the process's areas and drives MPI, as far as this thread may enter it.
  void drive() const;

  /// `drive` for a wait that this area's traffic will end. Serving an area costs a poll of the
  /// network, so the others get only every few turns.
  void drive_own(Awaited awaited) const;
  void set_service(Service& service) noexcept { state_->service = &service; }

  /// Waits, driving and yielding the core.
  template <class Done>
  void wait_until(Awaited awaited, Done&& done) const {
    for (Backoff backoff; !done();) {
      if (awaited != Awaited::memory) {
        backoff.pause_after_mpi();
        drive_own(awaited);
      } else if (backoff.pause()) {
        drive();
      }
    }
  }

  /// `MPI_Wait`, serving all areas and yielding the core.
  static MPI_Status wait(MPI_Request& request);

  /// Combines `words` in place over `comm`, which is `comm()` or `node()`.
  static void reduce(MPI_Comm comm, std::span<std::uint64_t> words, MPI_Op op);

  /// The outcome of a ballot; see ballot.hpp.
  template <class Ballot>
  [[nodiscard]] Ballot vote(const Ballot& ballot) const {
    auto words = std::bit_cast<std::array<std::uint64_t, sizeof(Ballot) / 8>>(ballot);
    reduce_to_largest(words);
    return std::bit_cast<Ballot>(words);
  }

  /// What each of `neighbours()` gave. Collective over the node.
  template <class T>
  [[nodiscard]] std::vector<T> gather_on_node(const T& own) const {
    std::vector<T> all(neighbours_.size());
    gather_on_node(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }

  /// What `root` gave.
  template <class T>
  [[nodiscard]] T broadcast(T value, int root) const {
    MPI_Request request = MPI_REQUEST_NULL;
    TRANSOM_MPI(MPI_Ibcast, &value, sizeof value, MPI_BYTE, root, comm(), &request);
    wait(request);
    return value;
  }

  /// Runs `step`. If it throws on any rank, every rank throws the lowest such rank's error.
  template <class Step>
  void together(Step&& step) const {
    std::exception_ptr failure;
    try {
      step();
    } catch (...) {
      failure = std::current_exception();
    }
    share(failure);
  }

  /// If any rank has a `failure`, throws the lowest such rank's on every rank.
  void share(const std::exception_ptr& failure) const;

 private:
  [[noreturn]] static void throw_barred(const char* operation);
  void find_neighbours();
  void gather_on_node(std::span<const std::byte> own, std::span<std::byte> all) const;
  void reduce_to_largest(std::span<std::uint64_t> words) const;

  Comm comm_;
  Comm node_;
  Comm leaders_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<int> neighbours_;
  std::size_t own_index_ = 0;
  /// What other threads read while it may change.
  struct State {
    std::atomic<std::thread::id> thread = std::this_thread::get_id();
    std::atomic<Service*> service = nullptr;
  };
  std::unique_ptr<State> state_ = std::make_unique<State>();
  bool any_thread_ = false;
};

/// The end of every message about a thread that may not enter MPI.
inline constexpr const char* thread_rule =
    "below MPI_THREAD_MULTIPLE only the thread that built the area may enter MPI. Make the call "
    "from that thread, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE";

}  // namespace transom::detail
