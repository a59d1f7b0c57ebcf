#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/memory/ipc_allocator.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/ipc_event_signals.hpp"
#include "cuda/transport/staging/staging_engine.hpp"
#include "cuda/transport/transport.hpp"
#include "mpi/area/area_impl.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace transom::detail::gpu {

/// The parts of a device area that need CUDA and MPI, in the order of their making.
class DeviceContext {
 public:
  /// Collective. Throws on every rank, before any has opened another's handle.
  DeviceContext(const std::shared_ptr<AreaImpl>& host, int device,
                const DeviceWindowAreaOptions& options);

  /// Collective. Frees what ranks share, importers first. Only the destructor may follow.
  void shutdown();

  /// Whether signals to a rank go by its node's events.
  [[nodiscard]] bool signals_by_events(int rank) const {
    return rank == env.team.rank() || (is_connected_ && env.team.node_rank_of(rank));
  }

  /// The same on all ranks.
  [[nodiscard]] bool signals_all_by_events() const noexcept {
    return env.team.size() == 1 || (is_connected_ && !env.team.spans_nodes());
  }

  /// Null unless the host area asks for one.
  [[nodiscard]] StreamTransport* route() const noexcept { return route_.get(); }

  /// Of a queue that an engine has borrowed.
  [[nodiscard]] StreamChannel& channel_for(StreamContext& queue);

  /// Holds the host until all engines' requests are complete. None of them may be in use.
  void drain();

  /// Holds the host until the area's requests so far are complete, and the device is idle.
  void quiet();

  /// Holds the host until it is done.
  void zero(const DeviceBlock& block);

  const Ordering ordering;
  AreaContext& context;
  DeviceEnv env;
  DeviceBlockTable blocks;
  IpcAllocator slabs;
  StreamPool queues{env};
  IpcEventSignals ipc_signals;
  StagingEngine staging;

  /// For fences: a signal for each step of one, and how many there have been.
  DeviceBlock* fence_signals = nullptr;
  std::uint64_t fences = 0;

 private:
  void connect();

  StreamContext* own_queue_ = nullptr;
  bool is_connected_ = false;
  std::optional<ProgressRegistration> registration_;
  std::unique_ptr<StreamTransport> route_;
  std::mutex mutex_;
  std::map<const StreamContext*, std::shared_ptr<StreamChannel>> channels_;
};

}  // namespace transom::detail::gpu
