#pragma once

namespace transom::detail {

/// Something built on an area by a higher library, whose teardown is collective too. The area owns
/// it, and takes it through the steps of its own end.
class AreaExtension {
 public:
  AreaExtension() = default;
  AreaExtension(const AreaExtension&) = delete;
  AreaExtension& operator=(const AreaExtension&) = delete;
  virtual ~AreaExtension() = default;

  /// Lets go of the buffers that only finished requests keep. It does not wait.
  virtual void release_finished() = 0;

  /// Lands its requests on the area's buffers, before this rank tells others of dropped ones.
  virtual void quiet_host_buffers() = 0;

  /// Whether all its requests have landed. It asks, and does not wait.
  [[nodiscard]] virtual bool is_quiet() = 0;

  /// Blocks are about to be reused. If others could not settle, it ends their requests here.
  virtual void prepare_for_reuse() = 0;

  /// An exposed array has been revoked. Returns once other ranks' requests have finished with it.
  virtual void leave_exposed_memory() = 0;

  /// Stops its threads from entering MPI, as `MPI_Finalize` has begun.
  virtual void stop_threads() = 0;

  /// As AreaImpl's. All ranks have drained before any tears down.
  virtual void drain() = 0;
  virtual void tear_down(const char* reason) = 0;
};

}  // namespace transom::detail
