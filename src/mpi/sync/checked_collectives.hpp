#pragma once

#include "mpi/comm/reductions.hpp"
#include "mpi/comm/shm_segment.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/sync/call_name.hpp"
#include "mpi/sync/deadlock_detector.hpp"
#include "mpi/sync/small_allreduce.hpp"

#include <transom/export.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>

namespace transom::detail {

enum SyncTag : int {
  collective_tag = comm_tags_end,
  deadlock_tag,
  joint_deadlock_tag,
  sync_tags_end
};

/// How the ranks of an area meet and decide, by SmallAllreduce, and so with no MPI collective.
///
/// Each rank says which collective it is in, so one that is in another is found out. A finalizing
/// rank needs nothing to be cancelled: it joins round after round as `leave`, until all do.
class TRANSOM_EXPORT CheckedCollectives {
 public:
  /// Collective. `team` must outlive it.
  explicit CheckedCollectives(const Team& team);

  /// A round without words. Like `allreduce_max`, it throws PeerError if some rank is in another
  /// collective. After a Timeout the ranks are out of step, and only leaving is left.
  void barrier(CallName collective) { decide(collective, Merge::max, {}); }

  /// Returns the outcome of a ballot; see ballot.hpp.
  template <class Words>
  [[nodiscard]] Words allreduce_max(CallName collective, Words words) {
    static_assert(std::has_unique_object_representations_v<Words> &&
                  sizeof(Words) <= sizeof(SmallAllreduce::Words) - sizeof(AllEqual));
    decide(collective, Merge::max, std::as_writable_bytes(std::span(&words, 1)));
    return words;
  }

  /// Replaces any number of words by their bitwise OR over all ranks. It may only follow a round of
  /// the same collective, as across nodes it is an MPI collective.
  void allreduce_or(CallName collective, std::span<std::uint64_t> words);

  /// Takes a step towards leaving, without blocking. True once every rank is leaving.
  [[nodiscard]] bool try_leave();

  /// Whether a rank of this node is leaving.
  [[nodiscard]] bool is_leaving(int rank) const noexcept;

  /// Says to its node that this rank has let go of the area. Returns whether all there have.
  [[nodiscard]] bool release() noexcept;

  /// Whether no rank of this node has been told so within `quiet`.
  [[nodiscard]] bool is_first_to_warn(std::chrono::nanoseconds quiet) noexcept;

  /// Who has yet to join the round in progress, as the end of a sentence about it.
  [[nodiscard]] std::string describe_absence() const;

  using WaitState = DeadlockDetector::WaitState;

  /// For each slow turn of any wait for another rank. It attends this area's DeadlockDetector, and
  /// the joint one of all areas on the same ranks, which the first of them holds. Once the wait is
  /// hopeless it throws PeerError, which names what it was for as WaitTimer does.
  void check_deadlock(WaitState& wait_state, std::uint64_t progress,
                      const std::function<std::string()>& what);

  /// What the area adds to those. Without one, no wait is ever hopeless.
  class ActivitySource {
   public:
    [[nodiscard]] virtual DeadlockDetector::Activity activity(std::span<const ThreadId> stuck) = 0;
    [[nodiscard]] virtual std::optional<DeadlockDetector::Deadlock> participate_jointly(
        const WaitState& wait_state) = 0;
    [[nodiscard]] virtual std::uint64_t id() const noexcept = 0;

   protected:
    ~ActivitySource() = default;
  };
  void set_activity_source(ActivitySource& source) noexcept { activity_source_ = &source; }
  [[nodiscard]] DeadlockDetector& joint_detector() noexcept { return joint_detector_; }

  /// Collective, before the area is freed.
  void finish() {
    deadlock_detector_.finish();
    joint_detector_.finish();
  }

  /// The shared memory that it holds on this rank, in one window.
  [[nodiscard]] std::size_t bytes() const noexcept { return segment_.own().size(); }

 private:
  enum class Merge : std::uint8_t { max, bit_or };

  /// One rank's share of the segment.
  struct SharedState {
    alignas(128) std::atomic<bool> leaving;
    std::atomic<bool> has_released;
    std::atomic<std::chrono::steady_clock::time_point> last_notice;  // of the node, on its first
    SmallAllreduce::SharedState collectives;
    SmallAllreduce::SharedState detector;
    SmallAllreduce::SharedState joint_detector;
  };

  [[nodiscard]] SmallAllreduce allreduce_on(SmallAllreduce::SharedState SharedState::*part, int tag,
                                            std::size_t words) const;
  void decide(CallName collective, Merge merge, std::span<std::byte> words);
  void begin(CallName collective, Merge merge, std::span<const std::byte> words);
  [[noreturn]] void refuse(CallName collective) const;
  [[noreturn]] void throw_mismatch(CallName own);
  [[nodiscard]] SharedState& shared_state(std::size_t neighbour) const noexcept;
  [[nodiscard]] AllEqual entered() const noexcept;

  static constexpr int nobody = -1;

  const Team& team_;
  ShmSegment segment_;
  SmallAllreduce allreduce_;  // of a AllEqual on the collective, and then the ballot
  CallName latest_ = calls::finalize;
  DeadlockDetector deadlock_detector_;
  DeadlockDetector joint_detector_;
  WaitState while_leaving_{{Wait::collective, calls::finalize}};
  ActivitySource* activity_source_ = nullptr;
  std::atomic<int> leaver_ = nobody;  // the first that was seen
};

}  // namespace transom::detail
