#pragma once

#include <cstddef>
#include <span>

namespace transom::detail {

/// State that another layer keeps for an area: the checked mode's, the halos', or a device area.
/// The area owns it, and calls it at each step of its own life. Most need only a few of the steps.
class AreaExtension {
 public:
  AreaExtension() = default;
  AreaExtension(const AreaExtension&) = delete;
  AreaExtension& operator=(const AreaExtension&) = delete;
  virtual ~AreaExtension() = default;

  // A collective that may reuse freed blocks calls these four, in this order.

  /// Drops the references to buffers that only finished requests hold. It does not wait.
  virtual void release_finished() {}

  /// Completes the requests that it holds back for engines that have been destroyed.
  virtual void complete_orphans() {}

  /// Completes its requests on the area's buffers, before other ranks learn which are freed.
  virtual void quiet_host_buffers() {}

  /// Blocks are about to be reused. It ends any requests on them that their origin could not.
  virtual void prepare_for_reuse() {}

  /// An exposed array is being freed. Each returns once requests have finished with it: the first
  /// for those of this rank, and the second for those of other ranks.
  virtual void before_revoke(std::span<const std::byte> /*array*/) {}
  virtual void after_revoke() {}

  /// For the deadlock detector: whether all that it has sent has arrived. It may ask the targets,
  /// but does not wait.
  [[nodiscard]] virtual bool is_quiet() { return true; }

  /// Frees what it no longer needs. Collective.
  virtual void release_unused() {}

  /// `MPI_Finalize` has begun. The first keeps its threads out of MPI, and may not call MPI itself.
  /// The second tells the ranks that wait for this one that it is leaving.
  virtual void stop_threads() {}
  virtual void begin_finalize() {}

  /// As AreaImpl's. All ranks have drained before any tears down.
  virtual void drain() {}
  virtual void tear_down(const char* /*reason*/) {}
};

}  // namespace transom::detail
