#pragma once

#include "mpi/area/area_context.hpp"
#include "mpi/area/check/race_detector.hpp"
#include "mpi/area/extension.hpp"
#include "mpi/sync/release_detector.hpp"
#include "mpi/window/deferred_free_table.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/area/window_area.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail {

/// What a WindowArea, its buffers and its engines share. Only `close` and `tear_down` free what
/// needs MPI; the rest is safe to keep, and to destroy, at any time.
class AreaImpl final : public AreaInfo, private CheckedCollectives::ActivitySource {
 public:
  /// Collective. Builds an area, after freeing those on the same ranks that all have let go of.
  /// This rank lets go of it with the last copy of the result; the Registry still has it then.
  [[nodiscard]] static std::shared_ptr<AreaImpl> build(MPI_Comm comm,
                                                       const WindowAreaOptions& options);

  AreaImpl(Team team, const WindowAreaOptions& options, std::uint64_t id);

  /// The same on all its ranks, and different from every other area's.
  [[nodiscard]] std::uint64_t id() const noexcept override { return id_; }

  /// Throws InvalidState, naming `operation`, once the area is closed; and MpiError once MPI has
  /// failed.
  [[nodiscard]] AreaContext& context(const char* operation) const {
    if (!open) throw_closed(operation);
    require_working_mpi();
    return *context_;
  }

  /// The ranks that reach an allocated buffer directly, and an exposed one.
  [[nodiscard]] const DirectRanks& nearby() const noexcept { return nearby_; }
  [[nodiscard]] const DirectRanks& alone() const noexcept { return alone_; }

  /// Null outside the checked mode, and once the area is closed.
  [[nodiscard]] checking::RaceDetector* detector() const noexcept { return detector_.get(); }

  [[nodiscard]] Heap& heap() const noexcept { return *heap_; }

  /// True until the area is closed, and then if this rank's parts of its buffers are still there.
  [[nodiscard]] const bool& has_own_memory() const noexcept { return has_own_memory_; }

  [[nodiscard]] DeferredFreeTable& frees() noexcept { return frees_; }
  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// Throws InvalidArgument, naming `operation`, if there is no such rank.
  void check_rank(const char* operation, int peer, const BufferBase* buffer = nullptr) const {
    if (peer < 0 || peer >= size) throw_no_rank(operation, peer, buffer);
  }

  /// The first round of a collective that may free or make windows. It reclaims what all ranks
  /// have dropped, and returns the outcome of `words`.
  template <class Words>
  Words begin_collective(Collective collective, const Words& words);

  /// Returns the slot of a new block, of which this rank uses `bytes`.
  [[nodiscard]] std::size_t enter(const WindowPool::Block& block, std::size_t bytes);

  /// The application has dropped an exposed buffer. Returns once nothing touches its array.
  void revoke(const Allocation& exposed) noexcept;

  /// All three are collective. An attachment is abandoned once only the area owns it, on all ranks.
  void attach(std::shared_ptr<AreaExtension> extension);
  void detach(AreaExtension& extension, Collective collective, const char* reason);
  void detach_abandoned(Collective collective);

  /// For `MPI_Finalize`, which serves by itself.
  void stop_threads();

  /// What `Team::compare` says, if it is open. Any thread that may enter MPI may ask.
  [[nodiscard]] int compare(MPI_Comm comm);
  /// The same for this process's areas whose ranks are the same, in the same order.
  [[nodiscard]] std::uint64_t group_id() const noexcept { return group_id_; }
  /// For a slow turn of the building of another area on the same ranks; see CheckedCollectives.
  void check_deadlock(CheckedCollectives::WaitState& wait_state);

  void trim();
  void close();

  /// Completes this rank's requests, ahead of `tear_down`.
  void drain();

  /// Frees the windows and communicators. Every rank must be known to be doing the same.
  void tear_down(const char* reason);

 private:
  [[noreturn]] void throw_closed(const char* operation) const;
  [[noreturn]] void throw_no_rank(const char* operation, int peer, const BufferBase* buffer) const;
  [[nodiscard]] AnyRank check_thread(Collective collective) const;
  [[nodiscard]] DeadlockDetector::Activity activity(std::span<const ThreadId> stuck) override;
  [[nodiscard]] std::optional<DeadlockDetector::Deadlock> participate_jointly(
      const DeadlockDetector::WaitState& wait_state) override;
  template <class Areas>
  [[nodiscard]] DeadlockDetector::Activity activity_of(const Areas& areas,
                                                       std::span<const ThreadId> stuck) const;
  [[nodiscard]] bool is_quiet();
  void discard_unused(std::size_t neighbour) const;
  void quiet(const DeferredFreeTable::FreedSet& freed);
  static void throw_if_barred(Collective collective, const AnyRank& barred);

  std::uint64_t id_;
  std::uint64_t group_id_;
  std::unique_ptr<AreaContext> context_;
  std::unique_ptr<checking::RaceDetector> detector_;
  std::recursive_mutex parts_mutex_;  // which other threads keep while parts come and go
  std::mutex compare_mutex_;          // never held in a wait, so that all ranks find the same kin
  bool is_comparable_ = true;
  DirectRanks nearby_;
  DirectRanks alone_;
  DeferredFreeTable frees_;
  std::vector<WindowPool::Block> blocks_;  // by slot
  std::vector<std::shared_ptr<AreaExtension>> extensions_;
  std::unique_ptr<Heap> heap_;
  std::optional<std::size_t> heap_slot_;
  bool has_own_memory_ = true;
  ReleaseDetector release_detector_;
  const char* closed_by_ = nullptr;
};

template <class Words>
Words AreaImpl::begin_collective(Collective collective, const Words& words) {
  struct Opening {
    AnyRank barred;
    DeferredFreeTable::FreedSet freed;
    Words rest;
  };
  AreaContext& parts = context(name_of(collective));
  for (const auto& extension : extensions_) extension->release_finished();
  // Puts left on their way to a block that is dropped here must land before it can be reused.
  const Opening own{check_thread(collective), frees_.collect_freed(), words};
  if (!own.barred) quiet(own.freed);
  const Opening outcome = parts.collectives.allreduce_max(collective, own);
  throw_if_barred(collective, outcome.barred);
  parts.synchronize();
  if (!outcome.freed.words.empty()) {
    for (const auto& extension : extensions_) extension->prepare_for_reuse();
  }
  for (const std::size_t slot : frees_.reclaim(outcome.freed, collective, parts.collectives)) {
    parts.pool.release(blocks_[slot]);
  }
  return outcome.rest;
}

}  // namespace transom::detail
