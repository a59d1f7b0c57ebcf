#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/memory/ipc_allocator.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/ipc_event_signals.hpp"
#include "cuda/transport/staging/staging_engine.hpp"
#include "mpi/area/area_impl.hpp"

#include <memory>
#include <optional>

namespace transom::detail::gpu {

/// What the channels of a device area work with, in the order of its making.
class DeviceContext {
 public:
  /// A part of that `collective`. Throws on every rank, before any has opened another's handle.
  DeviceContext(const std::shared_ptr<AreaImpl>& area, CallName collective, int device,
                const DeviceWindowAreaOptions& options);

  /// Collective. Opens the handles of this node's ranks, and begins to make progress.
  void connect();

  /// Collective, after `staging.finish()`. Frees what ranks share, importers first. Only the
  /// destructor may follow.
  void shutdown();

  /// A round of `collective` that throws on every rank if the area has failed on any.
  void barrier(CallName collective);

  /// Whether signals to a rank go by its node's events.
  [[nodiscard]] bool signals_by_events(int rank) const {
    return rank == env.team.rank() || (is_connected_ && env.team.node_rank_of(rank));
  }

  /// The same on all ranks.
  [[nodiscard]] bool signals_all_by_events() const noexcept {
    return env.team.size() == 1 || (is_connected_ && !env.team.spans_nodes());
  }

  /// Holds the host until the area's requests so far are complete, and the device is idle.
  void quiet();

  /// Holds the host until it is done.
  void zero(const DeviceBlock& block);

  const Ordering ordering;
  AreaContext& host;
  DeviceEnv env;
  DeviceBlockTable blocks;
  IpcAllocator allocator;
  StreamPool streams{env};
  IpcEventSignals ipc_signals;
  StagingEngine staging;

  /// For fences: a signal for each step of one, and how many there have been.
  DeviceBlock* fence_signals = nullptr;
  std::uint64_t fences = 0;

 private:
  StreamContext* own_stream_ = nullptr;
  bool is_connected_ = false;
  std::optional<ProgressRegistration> registration_;
};

}  // namespace transom::detail::gpu
