#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/runtime/threads.hpp"
#include "mpi/sync/small_allreduce.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

namespace transom::detail {

/// What a rank can be stuck in.
struct Wait {
  /// The last two end once all ranks are in the same one.
  enum Kind : std::uint8_t { signal, exchange, new_area, collective };

  Kind kind;
  std::uint8_t which = 0;  ///< Of the collectives.
  std::uint16_t area = 0;  ///< A part of its id.

  friend bool operator==(const Wait&, const Wait&) = default;
};

/// Finds out that waits are hopeless: every rank is stuck, or in `MPI_Finalize`.
///
/// Only ranks that have waited long answer, so a round ends only if all are waiting, and it costs a
/// job at work nothing. An answer may be stale by then. So a rank says that it will signal no more
/// only if it was silent at its answer before, and its threads have been in the same waits since,
/// and have looked in vain after that round. Any thread may call it.
class DeadlockDetector {
 public:
  using Clock = std::chrono::steady_clock;

  /// Whether a rank that waits could still signal another. The first three ascend in doubt.
  enum class Activity : std::uint8_t {
    silent,
    still_sending,
    has_other_threads,
    leaving  ///< Silent, and in `MPI_Finalize`.
  };

  /// Finds the outlook, given the threads that are stuck.
  using ActivityQuery = std::function<Activity(std::span<const ThreadId>)>;

  /// Why waits are hopeless.
  struct Deadlock {
    struct Stuck {
      int rank;
      Wait wait;
    };
    std::optional<int> leaver{};
    std::array<Stuck, 2> stuck{};  ///< If none has left: two ranks whose waits differ, if any do.
  };

  /// What one wait remembers.
  class WaitState {
   public:
    explicit WaitState(Wait kind) noexcept : wait(kind) {}

    /// For each slow turn of a wait that has just looked, and has come as far as `progress`.
    /// Returns whether it has stood still for long enough to attend.
    [[nodiscard]] bool turn(std::uint64_t progress) noexcept;

    Wait wait;

   private:
    friend DeadlockDetector;
    std::uint64_t progress_ = 0;
    Clock::time_point since_;
    Clock::time_point looked_after_;
    Clock::time_point now_;
  };

  /// Of each round.
  static constexpr std::size_t words = 8;

  DeadlockDetector(const Team& team, SmallAllreduce allreduce)
      : team_(team), allreduce_(std::move(allreduce)) {}

  /// Says why if the wait is hopeless. All this rank's stuck waits learn that.
  [[nodiscard]] std::optional<Deadlock> participate(const WaitState& wait_state,
                                                    const ActivityQuery& query);

  /// Collective. Leaves no message unmatched.
  void finish();

 private:
  void report(const ActivityQuery& query);
  void hear_outcome();

  const Team& team_;
  std::mutex mutex_;
  SmallAllreduce allreduce_;
  std::map<ThreadId, WaitState> present_;  // since the latest round ended
  Clock::time_point ended_;
  std::optional<int> left_alone_by_;
  std::optional<Deadlock> deadlock_;
  Clock::time_point deadlock_since_;  // waits since then, or longer

  // The latest answer.
  Clock::time_point reported_;
  Clock::time_point stuck_since_;
  Activity activity_ = Activity::has_other_threads;
};

}  // namespace transom::detail
