#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/memory/ipc_allocator.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/spin_monitor.hpp"
#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/ipc_event_signals.hpp"
#include "cuda/transport/staging/staging_engine.hpp"
#include "cuda/transport/words/fences.hpp"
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

  /// Runs as part of `collective`. Opens the IPC handles of this node's ranks, settles the
  /// `signalling`, and registers for progress.
  void connect(CallName collective, Signalling wanted);

  /// Collective, after `staging.finish()`. Frees what ranks share, importers first. Only the
  /// destructor may follow.
  void shutdown();

  /// A barrier within `collective` that throws on every rank if the area has failed on any.
  void barrier(CallName collective);

  /// Whether all signals by events are direct. The answer is the same on all ranks.
  [[nodiscard]] bool signals_all_by_events() const noexcept { return signals_all_by_events_; }

  /// Whether all ranks can signal each other by words. The answer is the same on all ranks.
  [[nodiscard]] bool may_all_use_words() const noexcept {
    return pairs.is_complete() && spins.may_spin();
  }

  /// Blocks the host until the area's requests so far are complete, and the device is idle.
  void quiet();

  /// Blocks the host until the block is zeroed.
  void zero(const DeviceBlock& block);

  const Ordering ordering;
  AreaContext& host;
  DeviceEnv env;
  SpinMonitor spins{env};
  const std::vector<bool> has_native_atomics;  ///< By node rank.
  DeviceBlockTable blocks;
  IpcPairs pairs;
  IpcAllocator allocator{host.team, pairs};
  StreamPool streams{env};
  IpcEventSignals ipc_signals;
  StagingEngine staging;
  WordFences word_fences{*this};

  /// Of fences and plans, and the default of signals. If it is `words`, nothing may be staged.
  Signalling signalling = Signalling::events;

  /// By events: one signal for each step of a fence's barrier, and the number of fences so far.
  DeviceBlock* fence_signals = nullptr;
  std::uint64_t fences = 0;

 private:
  StreamContext* own_stream_ = nullptr;
  std::optional<DeviceWaiter> device_;
  bool signals_all_by_events_ = false;
  std::optional<ProgressRegistration> registration_;
};

}  // namespace transom::detail::gpu
