#pragma once

#include "mpi/area/area_context.hpp"
#include "mpi/area/calls.hpp"
#include "mpi/area/collective_area.hpp"
#include "mpi/area/extension.hpp"
#include "mpi/sync/release_detector.hpp"

#include <transom/area/window_area.hpp>
#include <transom/export.hpp>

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

  /// What `WindowArea::comm` returns. A group shares one, as MPICH has only 2,048 communicators.
  struct ApplicationComm {
    std::uint64_t made_for;  ///< The id of an area.
    Comm comm;
  };

  /// Collective. Only the Registry builds one.
  AreaImpl(Team team, const WindowAreaOptions& options, std::uint64_t id, const Group& group,
           std::shared_ptr<const ApplicationComm> comm);

  [[nodiscard]] MPI_Comm application_comm() const {
    require_open("comm");
    return application_comm_->comm.get();
  }

  /// The same on all its ranks, and different from every other area's.
  [[nodiscard]] std::uint64_t id() const noexcept override { return id_; }

  /// Throws InvalidState, naming `operation`, once the area is closed; and MpiError once MPI has
  /// failed.
  [[nodiscard]] AreaContext& context(const char* operation) const {
    require_open(operation);
    require_working_mpi();
    return *context_;
  }

  /// The consecutive ranks around this one whose allocated buffers it reaches by loads and stores.
  [[nodiscard]] const DirectRanks& direct_ranks() const noexcept { return direct_ranks_; }

  [[nodiscard]] bool is_checked() const noexcept { return is_checked_; }
  [[nodiscard]] Heap& heap() const noexcept { return *heap_; }

  /// `slot` is that of the heap's reserve, if it has one.
  void set_heap(std::unique_ptr<Heap> heap, std::optional<std::size_t> slot) noexcept {
    heap_ = std::move(heap);
    heap_slot_ = slot;
  }

  /// Called when the application on this rank has destroyed its last object of the area.
  void release() noexcept { release_detector_.announce(); }

  /// Whether this rank's parts of the buffers are still mapped. They may be even after `close`.
  [[nodiscard]] const bool& has_own_memory() const noexcept { return has_own_memory_; }

  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// The first allreduce of a collective that may free or create windows. It reclaims the blocks
  /// that all ranks have freed, and returns the maximum of `words` over all ranks.
  template <class Words>
  Words begin_collective(CallName collective, const Words& words);

  /// Returns the slot of a new block, of which this rank uses `bytes`.
  [[nodiscard]] std::size_t add_block(const WindowPool::Block& block, std::size_t bytes);

  /// Calls `visit(context, extensions)` unless the area is closed. Any thread may call it, and no
  /// other thread can close the area meanwhile.
  template <class Visit>
  void if_open(Visit visit) {
    const std::scoped_lock lock(lifetime_mutex_);
    if (open) visit(*context_, std::as_const(extensions_));
  }

  /// The first extension of that type, or null. Any thread may call it.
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

  /// Stops the library's threads before `MPI_Finalize`, which then makes progress by itself.
  void stop_threads();

  /// Called by `MPI_Finalize`. Completes this rank's requests, and tells the ranks that wait for
  /// this one that it is leaving.
  void begin_finalize();

  /// As `Team::compare`, but MPI_UNEQUAL once closed. Any thread that may enter MPI may call it.
  [[nodiscard]] int compare(MPI_Comm comm);
  [[nodiscard]] std::uint64_t group_id() const noexcept { return group_.id; }

  /// Looks for a deadlock during a long wait to build another area on the same ranks.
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
  void discard_unused(std::size_t node_rank) const;
  void quiet(const DeferredFreeTable::FreedSet& freed);
  static void throw_if_wrong_thread(CallName collective, const AnyRank& wrong_thread);

  std::uint64_t id_;
  Group group_;
  bool is_checked_;
  std::shared_ptr<const ApplicationComm> application_comm_;
  std::unique_ptr<AreaContext> context_;

  std::recursive_mutex lifetime_mutex_;  // keeps the context and extensions for other threads
  std::mutex compare_mutex_;  // never held in a wait, so that all ranks find the same group
  bool is_comparable_ = true;
  DirectRanks direct_ranks_;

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
  struct AllWords {
    AnyRank wrong_thread;
    DeferredFreeTable::FreedSet freed;
    Words rest;
  };
  static_cast<void>(context(collective.text()));
  context_->channels.submit_logs();  // as a log may be all that holds a buffer
  for (const auto& extension : extensions_) extension->release_finished();
  // Puts in flight to a block that this rank has freed must complete before it can be reused.
  const AllWords own{check_thread(collective), frees().collect_freed(), words};
  if (!own.wrong_thread) quiet(own.freed);
  const AllWords outcome = context_->collectives.commit_max(collective, own);
  throw_if_wrong_thread(collective, outcome.wrong_thread);
  context_->synchronize();
  if (!outcome.freed.words.empty()) {
    for (const auto& extension : extensions_) extension->prepare_for_reuse();
  }
  for (const std::size_t slot : frees().reclaim(outcome.freed, collective, context_->collectives)) {
    context_->pool.release(blocks_[slot]);
  }
  return outcome.rest;
}

}  // namespace transom::detail
