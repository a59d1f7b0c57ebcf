#pragma once

#include "mpi/area/area_context.hpp"
#include "mpi/area/calls.hpp"
#include "mpi/area/collective_area.hpp"
#include "mpi/area/extension.hpp"
#include "mpi/sync/release_detector.hpp"

#include <transom/area/window_area.hpp>
#include <transom/export.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail {

/// What a WindowArea, its buffers and its engines share. Only `close` and `tear_down` free what
/// needs MPI; the rest is safe to keep, and to destroy, at any time.
class TRANSOM_EXPORT AreaImpl final : public CollectiveArea,
                                      private CheckedCollectives::ActivitySource {
 public:
  using Extensions = std::vector<std::shared_ptr<AreaExtension>>;

  /// This process's areas whose ranks are the same, in the same order. They look for deadlocks
  /// together.
  struct Group {
    std::uint64_t id;
    std::vector<std::shared_ptr<AreaImpl>> (*members)(std::uint64_t id);
  };

  /// Collective. Only the Registry builds one.
  AreaImpl(Team team, const WindowAreaOptions& options, std::uint64_t id, const Group& group);

  /// The same on all its ranks, and different from every other area's.
  [[nodiscard]] std::uint64_t id() const noexcept override { return id_; }

  /// Throws InvalidState, naming `operation`, once the area is closed; and MpiError once MPI has
  /// failed.
  [[nodiscard]] AreaContext& context(const char* operation) const {
    require_open(operation);
    require_working_mpi();
    return *context_;
  }

  /// The ranks that reach an allocated buffer by loads and stores.
  [[nodiscard]] const DirectRanks& nearby() const noexcept { return nearby_; }

  [[nodiscard]] Heap& heap() const noexcept { return *heap_; }

  /// `slot` is that of the heap's reserve, if it has one.
  void set_heap(std::unique_ptr<Heap> heap, std::optional<std::size_t> slot) noexcept {
    heap_ = std::move(heap);
    heap_slot_ = slot;
  }

  /// The application on this rank has dropped its last object of the area.
  void release() noexcept { release_detector_.announce(); }

  /// True until the area is closed, and then if this rank's parts of its buffers are still there.
  [[nodiscard]] const bool& has_own_memory() const noexcept { return has_own_memory_; }

  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// The first round of a collective that may free or make windows. It reclaims what all ranks
  /// have dropped, and returns the outcome of `words`.
  template <class Words>
  Words begin_collective(CallName collective, const Words& words);

  /// Returns the slot of a new block, of which this rank uses `bytes`.
  [[nodiscard]] std::size_t enter(const WindowPool::Block& block, std::size_t bytes);

  /// Calls `visit(context, extensions)` unless the area is closed. Any thread may call it, and
  /// keeps the others from closing the area meanwhile.
  template <class Visit>
  void if_open(Visit visit) {
    const std::scoped_lock lock(parts_mutex_);
    if (open) visit(*context_, std::as_const(extensions_));
  }

  /// The first extension of that type, or null. Any thread may ask.
  template <class Kind>
  [[nodiscard]] Kind* extension() const {
    const std::scoped_lock lock(extensions_mutex_);
    for (const auto& one : extensions_) {
      if (auto* const found = dynamic_cast<Kind*>(one.get())) return found;
    }
    return nullptr;
  }

  /// These two are collective.
  void attach(std::shared_ptr<AreaExtension> extension);
  void detach(AreaExtension& extension, CallName collective, const char* reason);

  /// Collective. Detaches each extension of that `type` which, on all ranks, only the area owns.
  void detach_abandoned(const std::type_info& type, CallName collective);

  /// For `MPI_Finalize`, which makes progress by itself. It calls the second on the thread that it
  /// runs on, to complete this rank's requests and to tell those who wait that it is leaving.
  void stop_threads();
  void begin_finalize();

  /// What `Team::compare` says, if it is open. Any thread that may enter MPI may ask.
  [[nodiscard]] int compare(MPI_Comm comm);
  [[nodiscard]] std::uint64_t group_id() const noexcept { return group_.id; }
  /// For a slow turn of the building of another area on the same ranks; see CheckedCollectives.
  void check_deadlock(CheckedCollectives::WaitState& wait_state);

  void trim();

  /// Collective. Completes all requests, and then tears the area down.
  void close();

  /// Frees the windows and communicators. Every rank must be known to be doing the same.
  void tear_down(const char* reason);

 private:
  void drain();
  [[nodiscard]] AnyRank check_thread(CallName collective) const;
  [[nodiscard]] DeadlockDetector::Activity activity(std::span<const ThreadId> stuck) override;
  [[nodiscard]] std::optional<DeadlockDetector::Deadlock> participate_jointly(
      const DeadlockDetector::WaitState& wait_state) override;
  template <class Areas>
  [[nodiscard]] DeadlockDetector::Activity activity_of(const Areas& areas,
                                                       std::span<const ThreadId> stuck) const;
  [[nodiscard]] bool is_quiet();
  void discard_unused(std::size_t neighbour) const;
  void quiet(const DeferredFreeTable::FreedSet& freed);
  static void throw_if_barred(CallName collective, const AnyRank& barred);

  std::uint64_t id_;
  Group group_;
  std::unique_ptr<AreaContext> context_;

  std::recursive_mutex parts_mutex_;  // which other threads keep while parts come and go
  std::mutex compare_mutex_;          // never held in a wait, so that all ranks find the same kin
  bool is_comparable_ = true;
  DirectRanks nearby_;

  std::vector<WindowPool::Block> blocks_;  // by slot
  mutable std::mutex extensions_mutex_;    // to change the list, and for `extension` to read it
  Extensions extensions_;
  std::unique_ptr<Heap> heap_;
  std::optional<std::size_t> heap_slot_;
  bool has_own_memory_ = true;
  ReleaseDetector release_detector_;
};

template <class Words>
Words AreaImpl::begin_collective(CallName collective, const Words& words) {
  struct Opening {
    AnyRank barred;
    DeferredFreeTable::FreedSet freed;
    Words rest;
  };
  AreaContext& parts = context(collective.text());
  for (const auto& extension : extensions_) extension->release_finished();
  // Puts left on their way to a block that is dropped here must land before it can be reused.
  const Opening own{check_thread(collective), frees().collect_freed(), words};
  if (!own.barred) quiet(own.freed);
  const Opening outcome = parts.collectives.allreduce_max(collective, own);
  throw_if_barred(collective, outcome.barred);
  parts.synchronize();
  if (!outcome.freed.words.empty()) {
    for (const auto& extension : extensions_) extension->prepare_for_reuse();
  }
  for (const std::size_t slot : frees().reclaim(outcome.freed, collective, parts.collectives)) {
    parts.pool.release(blocks_[slot]);
  }
  return outcome.rest;
}

}  // namespace transom::detail
