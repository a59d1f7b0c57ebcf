#pragma once

#include "mpi/comm/reductions.hpp"
#include "mpi/comm/shm_segment.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/sync/call_name.hpp"
#include "mpi/sync/deadlock_detector.hpp"
#include "mpi/sync/rank_lock.hpp"
#include "mpi/sync/small_allreduce.hpp"

#include <transom/export.hpp>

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
  long_reduction_tag,
  sync_tags_end
};

/// An area's barriers and reductions. They run on SmallAllreduce, and not on MPI's collectives.
///
/// Each rank says which collective it is in, so a mismatch is detected. Nothing has to be cancelled
/// for a rank in `MPI_Finalize`: it joins round after round under that name, until all ranks do.
class TRANSOM_EXPORT CheckedCollectives {
 public:
  /// Collective. `team` must outlive it.
  explicit CheckedCollectives(const Team& team);

  /// Like `allreduce_max`, it throws PeerError if some rank is in another collective. After a
  /// Timeout the ranks are out of step, and can only finalize.
  void barrier(CallName collective);

  /// Returns the maximum of each 64-bit word over all ranks; see reductions.hpp.
  template <class Words>
  [[nodiscard]] Words allreduce_max(CallName collective, Words words) {
    static_assert(std::has_unique_object_representations_v<Words> &&
                  sizeof(Words) <= sizeof(SmallAllreduce::Words) - sizeof(AllEqual));
    run_round(collective, std::as_writable_bytes(std::span(&words, 1)));
    return words;
  }

  /// The same before steps that block inside MPI. An interrupted rank's words still count in its
  /// round, and the others would then wait for it in those steps for ever. So if any rank can be
  /// interrupted, a second round shows that all are still there.
  template <class Words>
  [[nodiscard]] Words commit_max(CallName collective, const Words& words) {
    struct Terms {
      Words words;
      AnyRank is_interruptible;
    };
    const Terms all = allreduce_max(collective, Terms{words, {is_interruptible(), team_.rank()}});
    if (all.is_interruptible) barrier(collective);
    return all.words;
  }

  template <class Terms>
  static constexpr std::size_t most_combined = sizeof(SmallAllreduce::Words) - sizeof(AllEqual) -
                                               sizeof(Terms);

  /// An `allreduce_max` of `terms`, in place, that also combines `operand` over all ranks. The
  /// result lasts until the next round. The terms begin with a MinMax, which must differ between
  /// ranks whose operands differ in size; the result is then meaningless.
  template <class Terms>
  [[nodiscard]] std::span<const std::byte> allreduce(CallName collective, Terms& terms,
                                                     std::span<const std::byte> operand,
                                                     Operation operation) {
    static_assert(std::has_unique_object_representations_v<Terms>);
    return run_round(collective, std::as_writable_bytes(std::span(&terms, 1)), operand, operation);
  }

  /// Replaces any number of words by their bitwise OR over all ranks. It may only follow a round of
  /// the same collective, as across nodes it is an MPI collective.
  void allreduce_or(CallName collective, std::span<std::uint64_t> words);

  /// For a rank in `MPI_Finalize`. It does not block, and returns true once every rank is there.
  [[nodiscard]] bool try_leave();

  /// Whether `rank` is on this node, and has called `try_leave`.
  [[nodiscard]] bool is_leaving(int rank) const noexcept;

  /// Tells the node that this rank has released the area. Returns whether all its ranks have.
  [[nodiscard]] bool release() noexcept;

  /// Returns true unless it has done so on any rank of this node within `quiet`.
  [[nodiscard]] bool is_first_to_warn(std::chrono::nanoseconds quiet) noexcept;

  /// Says which ranks have yet to join the round in progress, as the end of a sentence about it.
  [[nodiscard]] std::string describe_absence() const;

  using WaitState = DeadlockDetector::WaitState;

  /// Call it in each yielding turn of any wait for another rank. It takes part in this area's
  /// DeadlockDetector, and in the joint one of all areas on the same ranks, which the first of them
  /// holds. On a deadlock it throws PeerError; `what` completes "waiting for".
  void check_deadlock(WaitState& state, std::uint64_t progress,
                      const std::function<std::string()>& what);

  /// The area's input to deadlock detection. Without one, no deadlock is ever reported.
  class ActivitySource {
   public:
    [[nodiscard]] virtual DeadlockDetector::Activity activity(std::span<const ThreadId> stuck) = 0;
    [[nodiscard]] virtual std::optional<DeadlockDetector::Deadlock> participate_jointly(
        const WaitState& state) = 0;
    [[nodiscard]] virtual std::uint64_t id() const noexcept = 0;

   protected:
    ~ActivitySource() = default;
  };
  void set_activity_source(ActivitySource& source) noexcept { activity_source_ = &source; }
  void set_first_step(SmallAllreduce::FirstStep& step) noexcept { allreduce_.set_first_step(step); }
  [[nodiscard]] DeadlockDetector& joint_detector() noexcept { return joint_detector_; }

  /// Collective, before the area is freed.
  void finish() {
    deadlock_detector_.finish();
    joint_detector_.finish();
  }

  /// A lock for each rank of the node. It is here as it has to be in shared memory too.
  [[nodiscard]] RankLock& lock_of(std::size_t node_rank) const noexcept {
    return shared_state(node_rank).lock;
  }

  /// The shared memory that it holds on this rank, in one window.
  [[nodiscard]] std::size_t bytes() const noexcept { return segment_.own().size(); }

 private:
  /// One rank's share of the segment.
  struct SharedState {
    alignas(128) std::atomic<bool> leaving;
    std::atomic<bool> has_released;
    std::atomic<std::chrono::steady_clock::time_point> last_notice;  // used on the first rank
    alignas(128) RankLock lock;
    SmallAllreduce::SharedState collectives;
    SmallAllreduce::SharedState detector;
    SmallAllreduce::SharedState joint_detector;
  };

  [[nodiscard]] SmallAllreduce allreduce_on(SmallAllreduce::SharedState SharedState::*part, int tag,
                                            std::size_t words, std::size_t combined = 0) const;
  std::span<const std::byte> run_round(CallName collective, std::span<std::byte> maxed,
                                       std::span<const std::byte> operand = {},
                                       Operation operation = {});
  void begin(CallName collective, std::span<const std::byte> maxed,
             std::span<const std::byte> operand = {}, Operation operation = {});
  [[noreturn]] void throw_cannot_begin(CallName collective) const;
  [[noreturn]] void throw_mismatch(CallName own);
  [[nodiscard]] SharedState& shared_state(std::size_t node_rank) const noexcept {
    return *to_pointer<SharedState>(segment_.bases()[node_rank]);
  }
  [[nodiscard]] AllEqual entered() const noexcept;

  static constexpr int nobody = -1;

  const Team& team_;
  ShmSegment segment_;
  SmallAllreduce allreduce_;  // of an AllEqual on the call's id, and then the caller's words
  CallName latest_ = calls::finalize;
  DeadlockDetector deadlock_detector_;
  DeadlockDetector joint_detector_;
  WaitState while_leaving_{{Wait::collective, calls::finalize}};
  ActivitySource* activity_source_ = nullptr;
  std::atomic<int> leaver_ = nobody;  // the first rank that was seen in MPI_Finalize
};

}  // namespace transom::detail
