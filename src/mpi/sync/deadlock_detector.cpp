#include "mpi/sync/deadlock_detector.hpp"

#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace transom::detail {
namespace {

constexpr auto between_rounds = std::chrono::milliseconds(50);

struct ActivityReport {
  AnyRank may_signal;
  MinMax leavers;     // the ranks in MPI_Finalize
  MinMax stayers;     // the other ranks
  AnyRank times_out;  // and may then go on to end the others' waits
  MinMax waits;       // each with its rank
};

std::uint64_t encode(const Wait& wait, int rank) {
  return std::uint64_t{std::bit_cast<std::uint32_t>(wait)} << 32U |
         static_cast<std::uint32_t>(rank);
}

DeadlockDetector::Deadlock::Stuck decode(std::uint64_t word) {
  return {static_cast<int>(word & UINT32_MAX),
          std::bit_cast<Wait>(static_cast<std::uint32_t>(word >> 32U))};
}

using ReportWords = std::array<std::uint64_t, DeadlockDetector::words>;

}  // namespace

bool DeadlockDetector::WaitState::turn(std::uint64_t progress) noexcept {
  polled_after_ = std::exchange(now_, Clock::now());
  if (std::exchange(progress_, progress) != progress || since_ == Clock::time_point())
    since_ = now_;
  return now_ - since_ >= grace;
}

std::optional<DeadlockDetector::Deadlock> DeadlockDetector::participate(
    const WaitState& state, const ActivityQuery& query) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  if (deadlock_ && state.since_ <= deadlock_since_) return deadlock_;
  if (state.polled_after_ < ended_) return std::nullopt;
  waiting_.insert_or_assign(this_thread_id(), state);
  if (team_.spans_nodes() && !team_.may_enter_mpi()) return std::nullopt;
  if (!allreduce_.is_over()) {
    if (allreduce_.advance()) read_outcome();
  } else if (state.now_ - ended_ >= between_rounds) {
    report(query);
  }
  return std::nullopt;
}

void DeadlockDetector::report(const ActivityQuery& query) {
  Clock::time_point stuck_since;
  for (const auto& [thread, state] : waiting_) stuck_since = std::max(stuck_since, state.since_);
  // A thread counts as stuck only if it has polled since the newest wait began, as that wait's
  // thread may have ended the others' waits before.
  std::vector<ThreadId> stuck;
  MinMax waits;
  for (const auto& [thread, state] : waiting_) {
    if (state.polled_after_ >= stuck_since) stuck.push_back(thread);
    waits.add(encode(state.wait, team_.rank()));
  }
  const Activity before = std::exchange(activity_, query(stuck));
  const bool is_leaving = activity_ == Activity::leaving;
  const bool is_done = activity_ == before &&
                       (is_leaving || (activity_ == Activity::silent && stuck_since <= reported_));
  // If all other ranks are finalizing, what this one is still sending cannot end its own waits.
  if (left_alone_by_ && activity_ <= Activity::still_sending) {
    deadlock_ = Deadlock{left_alone_by_};
    deadlock_since_ = stuck_since;
  }

  const MinMax own(static_cast<std::uint64_t>(team_.rank()));
  allreduce_.begin(std::bit_cast<ReportWords>(
      ActivityReport{{!is_done, team_.rank()},
                     is_leaving ? own : MinMax(),
                     is_leaving ? MinMax() : own,
                     {team_.wait_policy().timeout.has_value(), team_.rank()},
                     waits}));
  reported_ = Clock::now();
  stuck_since_ = stuck_since;
}

void DeadlockDetector::read_outcome() {
  ended_ = Clock::now();
  waiting_.clear();
  ReportWords outcome{};
  std::copy_n(allreduce_.outcome().begin(), words, outcome.begin());
  const auto all = std::bit_cast<ActivityReport>(outcome);
  if (activity_ == Activity::leaving) return;
  Deadlock deadlock{.stuck = {decode(all.waits.least()), decode(all.waits.most())}};
  if (all.leavers.empty()) {
    const Wait& first = deadlock.stuck[0].wait;
    if (all.times_out || (first == deadlock.stuck[1].wait && first.kind >= Wait::new_area)) return;
  } else {
    deadlock.leaver = static_cast<int>(all.leavers.least());
    if (all.stayers.all_equal()) left_alone_by_ = deadlock.leaver;
  }
  if (all.may_signal) return;
  deadlock_ = deadlock;
  deadlock_since_ = stuck_since_;
}

void DeadlockDetector::finish() {
  if (!team_.spans_nodes()) return;
  const std::scoped_lock lock(mutex_);
  const std::uint64_t last = allreduce_max(team_, MinMax(allreduce_.begun())).most();
  team_.wait_to_the_end("the other ranks to free an area", [&] {
    if (allreduce_.is_over() && allreduce_.begun() < last) allreduce_.begin(ReportWords{1});
    return allreduce_.advance() && allreduce_.begun() == last;
  });
}

}  // namespace transom::detail
