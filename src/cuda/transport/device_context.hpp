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

/// The resources that a device area's channels share, declared in the order of construction.
class DeviceContext {
 public:
  /// Runs as part of `collective`. If it throws, all ranks do, and none has opened an IPC handle.
  DeviceContext(const std::shared_ptr<AreaImpl>& area, CallName collective, int device,
                const DeviceWindowAreaOptions& options);

  /// Collective. Opens the IPC handles of this node's ranks, and registers for progress.
  void connect();

  /// Collective, after `staging.finish()`. Frees what ranks share, importers first. Only the
  /// destructor may follow.
  void shutdown();

  /// A barrier within `collective` that throws on every rank if the area has failed on any.
  void barrier(CallName collective);

  /// Whether signals to `rank` use IPC events.
  [[nodiscard]] bool signals_by_events(int rank) const {
    return rank == env.team.rank() || (is_connected_ && env.team.node_rank_of(rank));
  }

  /// The answer is the same on all ranks.
  [[nodiscard]] bool signals_all_by_events() const noexcept {
    return env.team.size() == 1 || (is_connected_ && !env.team.spans_nodes());
  }

  /// Blocks the host until the area's requests so far are complete, and the device is idle.
  void quiet();

  /// Blocks the host until the block is zeroed.
  void zero(const DeviceBlock& block);

  const Ordering ordering;
  AreaContext& host;
  DeviceEnv env;
  DeviceBlockTable blocks;
  IpcAllocator allocator;
  StreamPool streams{env};
  IpcEventSignals ipc_signals;
  StagingEngine staging;

  /// One signal for each step of a fence's barrier, and the number of fences so far.
  DeviceBlock* fence_signals = nullptr;
  std::uint64_t fences = 0;

 private:
  StreamContext* own_stream_ = nullptr;
  bool is_connected_ = false;
  std::optional<ProgressRegistration> registration_;
};

}  // namespace transom::detail::gpu
