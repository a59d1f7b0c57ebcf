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

  /// Releases the buffers that only finished requests still refer to. It does not wait.
  virtual void release_finished() {}

  /// Completes the requests that it holds back for engines that have been destroyed.
  virtual void complete_orphans() {}

  /// Completes its requests on the area's buffers, before other ranks learn which are freed.
  virtual void quiet_host_buffers() {}

  /// Ends the requests on freed blocks that their origin could not end, before blocks are reused.
  virtual void prepare_for_reuse() {}

  /// Called when an exposed array is being freed. The first returns once this rank's requests have
  /// finished with the array, and the second once those of other ranks have.
  virtual void before_revoke(std::span<const std::byte> /*array*/) {}
  virtual void after_revoke() {}

  /// For the deadlock detector: whether all that it has sent has arrived. It may ask the targets,
  /// but does not wait.
  [[nodiscard]] virtual bool is_quiet() { return true; }

  /// Collective, and called by `trim`. Frees what the extension does not need any more.
  virtual void release_unused() {}

  /// Called by `MPI_Finalize`. The first keeps the extension's threads out of MPI, and may not call
  /// MPI itself. The second tells the ranks that wait for this one that it is leaving.
  virtual void stop_threads() {}
  virtual void begin_finalize() {}

  /// The first completes this rank's requests, and the second frees what needs MPI. All ranks have
  /// drained before any tears down. The area calls extensions in the order of their attaching.
  virtual void drain() {}
  virtual void tear_down(const char* /*reason*/) {}
};

}  // namespace transom::detail
