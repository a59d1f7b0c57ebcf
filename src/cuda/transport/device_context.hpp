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
class Works {
 public:
  /// Collective. Throws on every rank, before any has opened another's handle.
  Works(const std::shared_ptr<AreaState>& host, int device, const DeviceWindowAreaOptions& options);

  /// Collective. Frees what ranks share, importers first. Only the destructor may follow.
  void dismantle();

  /// Whether signals to a rank go by its node's events.
  [[nodiscard]] bool hands_over_to(int rank) const {
    return rank == site.team.rank() || (is_connected_ && site.team.neighbour_index(rank));
  }

  /// The same on all ranks.
  [[nodiscard]] bool hands_over_to_all() const noexcept {
    return site.team.size() == 1 || (is_connected_ && !site.team.spans_nodes());
  }

  /// Null unless the host area asks for one.
  [[nodiscard]] StreamRoute* route() const noexcept { return route_.get(); }

  /// Of a queue that an engine has borrowed.
  [[nodiscard]] StreamChannel& channel_for(Queue& queue);

  /// Holds the host until all engines' requests are complete. None of them may be in use.
  void drain();

  /// Holds the host until the area's requests so far are complete, and the device is idle.
  void settle();

  /// Holds the host until it is done.
  void zero(const Block& block);

  const Ordering ordering;
  Fabric& fabric;
  Site site;
  Blocks blocks;
  SharedSlabs slabs;
  Queues queues{site};
  Handover handover;
  Courier courier;

  /// For fences: a signal for each step of one, and how many there have been.
  Block* fence_signals = nullptr;
  std::uint64_t fences = 0;

 private:
  void connect();

  Queue* own_queue_ = nullptr;
  bool is_connected_ = false;
  std::optional<Enrolment> enrolment_;
  std::unique_ptr<StreamRoute> route_;
  std::mutex mutex_;
  std::map<const Queue*, std::shared_ptr<StreamChannel>> channels_;
};

}  // namespace transom::detail::gpu
