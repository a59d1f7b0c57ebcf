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
class AreaState final : public AreaHead, private Agreement::Witness {
 public:
  /// Collective. Builds an area, after freeing those on the same ranks that all have let go of.
  /// This rank lets go of it with the last copy of the result; the Registry still has it then.
  [[nodiscard]] static std::shared_ptr<AreaState> build(MPI_Comm comm,
                                                        const WindowAreaOptions& options);

  AreaState(Team team, const WindowAreaOptions& options, std::uint64_t id);

  /// The same on all its ranks, and different from every other area's.
  [[nodiscard]] std::uint64_t id() const noexcept override { return id_; }

  /// Throws InvalidState, naming `operation`, once the area is closed; and MpiError once MPI has
  /// failed.
  [[nodiscard]] Fabric& fabric(const char* operation) const {
    if (!open) throw_closed(operation);
    require_working_mpi();
    return *fabric_;
  }

  /// The ranks that reach an allocated buffer directly, and an exposed one.
  [[nodiscard]] const DirectRanks& nearby() const noexcept { return nearby_; }
  [[nodiscard]] const DirectRanks& alone() const noexcept { return alone_; }

  /// Null outside the checked mode, and once the area is closed.
  [[nodiscard]] checking::Checker* checker() const noexcept { return checker_.get(); }

  [[nodiscard]] Heap& heap() const noexcept { return *heap_; }

  /// True until the area is closed, and then if this rank's parts of its buffers are still there.
  [[nodiscard]] const bool& has_own_memory() const noexcept { return has_own_memory_; }

  [[nodiscard]] Ledger& ledger() noexcept { return ledger_; }
  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// Throws InvalidArgument, naming `operation`, if there is no such rank.
  void check_rank(const char* operation, int peer, const Owner* buffer = nullptr) const {
    if (peer < 0 || peer >= size) throw_no_rank(operation, peer, buffer);
  }

  /// The first round of a collective that may free or make windows. It reclaims what all ranks
  /// have dropped, and returns the outcome of `ballot`.
  template <class Ballot>
  Ballot convene(Collective collective, const Ballot& ballot);

  /// Returns the slot of a new block, of which this rank uses `bytes`.
  [[nodiscard]] std::size_t enter(const WindowPool::Block& block, std::size_t bytes);

  /// The application has dropped an exposed buffer. Returns once nothing touches its array.
  void revoke(const Allocation& exposed) noexcept;

  /// All three are collective. An attachment is abandoned once only the area owns it, on all ranks.
  void attach(std::shared_ptr<Attachment> attachment);
  void detach(Attachment& attachment, Collective collective, const char* reason);
  void detach_abandoned(Collective collective);

  /// For `MPI_Finalize`, which serves by itself.
  void stop_threads();

  /// What `Team::compare` says, if it is open. Any thread that may enter MPI may ask.
  [[nodiscard]] int compare(MPI_Comm comm);
  /// The same for this process's areas whose ranks are the same, in the same order.
  [[nodiscard]] std::uint64_t kin() const noexcept { return kin_; }
  /// For a slow turn of the building of another area on the same ranks; see Agreement.
  void keep_vigil(Agreement::Vigil& vigil);

  void trim();
  void close();

  /// Completes this rank's requests, ahead of `tear_down`.
  void drain();

  /// Frees the windows and communicators. Every rank must be known to be doing the same.
  void tear_down(const char* reason);

 private:
  [[noreturn]] void throw_closed(const char* operation) const;
  [[noreturn]] void throw_no_rank(const char* operation, int peer, const Owner* buffer) const;
  [[nodiscard]] Objection objection_to(Collective collective) const;
  [[nodiscard]] RollCall::Outlook outlook(std::span<const ThreadId> stuck) override;
  [[nodiscard]] std::optional<RollCall::Verdict> attend_jointly(
      const RollCall::Vigil& vigil) override;
  template <class Areas>
  [[nodiscard]] RollCall::Outlook outlook_of(const Areas& areas,
                                             std::span<const ThreadId> stuck) const;
  [[nodiscard]] bool is_settled();
  void discard_unused(std::size_t neighbour) const;
  void settle(const Ledger::Drops& drops);
  static void overrule(Collective collective, const Objection& barred);

  std::uint64_t id_;
  std::uint64_t kin_;
  std::unique_ptr<Fabric> fabric_;
  std::unique_ptr<checking::Checker> checker_;
  std::recursive_mutex for_vigils_;  // which other threads keep while parts come and go
  std::mutex for_comparing_;         // never held in a wait, so that all ranks find the same kin
  bool is_comparable_ = true;
  DirectRanks nearby_;
  DirectRanks alone_;
  Ledger ledger_;
  std::vector<WindowPool::Block> blocks_;  // by slot
  std::vector<std::shared_ptr<Attachment>> attachments_;
  std::unique_ptr<Heap> heap_;
  std::optional<std::size_t> heap_slot_;
  bool has_own_memory_ = true;
  Abandonment abandonment_;
  const char* closed_by_ = nullptr;
};

template <class Ballot>
Ballot AreaState::convene(Collective collective, const Ballot& ballot) {
  struct Opening {
    Objection barred;
    Ledger::Drops drops;
    Ballot rest;
  };
  Fabric& parts = fabric(name_of(collective));
  for (const auto& attachment : attachments_) attachment->release_finished();
  // Puts left on their way to a block that is dropped here must land before it can be reused.
  const Opening own{objection_to(collective), ledger_.collect_drops(), ballot};
  if (!own.barred) settle(own.drops);
  const Opening outcome = parts.agreement.vote(collective, own);
  overrule(collective, outcome.barred);
  parts.synchronize();
  if (!outcome.drops.words.empty()) {
    for (const auto& attachment : attachments_) attachment->prepare_for_reuse();
  }
  for (const std::size_t slot : ledger_.reclaim(outcome.drops, collective, parts.agreement)) {
    parts.pool.release(blocks_[slot]);
  }
  return outcome.rest;
}

}  // namespace transom::detail
