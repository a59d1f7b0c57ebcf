#pragma once

#include "cuda/stream/device_env.hpp"
#include "mpi/comm/shm_segment.hpp"

#include <optional>

namespace transom::detail::gpu {

/// The host's side of a SpinWatch. It tells the node's kernels when this rank has failed or left,
/// and explains why one of this rank's has stopped the GPU.
class SpinMonitor final : private ErrorState::Kernels {
 public:
  /// Building and destroying one are collective. It fills in `env.watch`.
  explicit SpinMonitor(DeviceEnv& env);
  SpinMonitor(const SpinMonitor&) = delete;
  SpinMonitor& operator=(const SpinMonitor&) = delete;
  ~SpinMonitor() { env_.errors.set_kernels(nullptr); }

  /// Whether all ranks' GPUs can watch their nodes, which they must in order to spin.
  [[nodiscard]] bool may_spin() const noexcept { return env_.watch.presence != 0; }

  /// A rank goes back to `working` if closing the area fails.
  void set_stage(Presence::Stage stage) noexcept;

 private:
  [[nodiscard]] std::optional<ErrorState::Failure> failure() const override;
  void abort(const ErrorState::Failure& failure) override;
  [[nodiscard]] Presence& presence_of(std::size_t node_rank) const noexcept;

  DeviceEnv& env_;
  ShmSegment segment_;  // all of it is in the first rank's share
  Memory registration_;
  Memory report_;
};

}  // namespace transom::detail::gpu
