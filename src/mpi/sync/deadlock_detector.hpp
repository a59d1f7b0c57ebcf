#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/runtime/threads.hpp"
#include "mpi/sync/call_name.hpp"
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
  /// A wait of the last two kinds ends once all ranks are in the same call.
  enum Kind : std::uint16_t { peer, new_area, collective };

  Wait() = default;
  constexpr Wait(Kind of_kind, CallName name) noexcept
      : call(name.id() & CallName::last_id), kind(of_kind) {}

  std::uint16_t call : CallName::id_bits = 0;
  Kind kind : 2 = peer;
  std::uint16_t area = 0;  ///< The low bits of the area's id.

  friend bool operator==(const Wait&, const Wait&) = default;
};

/// Detects that no wait can ever end, as every rank is stuck or in `MPI_Finalize`. Any thread may
/// call it.
///
/// Only ranks that have waited long join a round, so a round ends only if all ranks are waiting,
/// and a working job pays nothing. A rank's report may be stale by then. So a rank reports that it
/// cannot signal any more only if it was also silent in its previous report, its threads have been
/// in the same waits since, and they have polled in vain after that round.
class DeadlockDetector {
 public:
  using Clock = std::chrono::steady_clock;

  /// Shorter waits are common, and should not pay for a round.
  static constexpr std::chrono::milliseconds grace{400};

  /// Whether a waiting rank could still signal another. The first three ascend in likelihood.
  enum class Activity : std::uint8_t {
    silent,
    still_sending,
    has_other_threads,
    leaving  ///< Silent, and in `MPI_Finalize`.
  };

  /// Returns this rank's activity, given the threads that are stuck.
  using ActivityQuery = std::function<Activity(std::span<const ThreadId>)>;

  struct Deadlock {
    struct Stuck {
      int rank;
      Wait wait;
    };
    std::optional<int> leaver{};   ///< A rank that is in `MPI_Finalize`.
    std::array<Stuck, 2> stuck{};  ///< Otherwise two ranks whose waits differ, if any do.
  };

  /// The state of one wait.
  class WaitState {
   public:
    explicit WaitState(Wait kind) noexcept : wait(kind) {}

    /// Call it in each yielding turn, just after polling. `progress` changes whenever the wait
    /// advances. Returns whether it has stood still for long enough to take part in a round.
    [[nodiscard]] bool turn(std::uint64_t progress) noexcept;

    Wait wait;

   private:
    friend DeadlockDetector;
    std::uint64_t progress_ = 0;
    Clock::time_point since_;
    Clock::time_point polled_after_;
    Clock::time_point now_;
  };

  /// The size of each round's report.
  static constexpr std::size_t words = 8;

  DeadlockDetector(const Team& team, SmallAllreduce allreduce)
      : team_(team), allreduce_(std::move(allreduce)) {}

  /// Takes a step of the detection. Once it finds a deadlock, it tells all this rank's stuck waits.
  [[nodiscard]] std::optional<Deadlock> participate(const WaitState& state,
                                                    const ActivityQuery& query);

  /// Collective. Leaves no message unmatched.
  void finish();

 private:
  void report(const ActivityQuery& query);
  void read_outcome();

  const Team& team_;
  std::mutex mutex_;
  SmallAllreduce allreduce_;
  std::map<ThreadId, WaitState> waiting_;  // since the latest round ended
  Clock::time_point ended_;
  std::optional<int> left_alone_by_;  // a rank in MPI_Finalize, if all but this one are there
  std::optional<Deadlock> deadlock_;
  Clock::time_point deadlock_since_;  // it holds for the waits that had begun by then

  // Of this rank's latest report.
  Clock::time_point reported_;
  Clock::time_point stuck_since_;
  Activity activity_ = Activity::has_other_threads;
};

}  // namespace transom::detail
