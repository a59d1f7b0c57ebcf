#pragma once

#include "mpi/area/area_progress.hpp"
#include "mpi/area/notice_relay.hpp"
#include "mpi/area/round_carrier.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/sync/checked_collectives.hpp"
#include "mpi/transport/batch/mpi_am_transport.hpp"
#include "mpi/transport/channel_registry.hpp"
#include "mpi/transport/factory.hpp"
#include "mpi/window/window_pool.hpp"

#include <transom/area/window_area.hpp>
#include <transom/export.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <vector>

namespace transom::detail {

/// The parts of an area that need MPI. The members are in the order in which they must be built.
/// The constructor and the destructor are collective.
class TRANSOM_EXPORT AreaContext {
 public:
  AreaContext(Team members, const WindowAreaOptions& options);

  /// The route to a rank's part of an allocated buffer.
  [[nodiscard]] Route route(int rank) const noexcept {
    const bool is_on_node = share_on_node_ && team.node_rank_of(rank);
    return is_on_node || rank == team.rank() ? Route::shared : pool.route();
  }

  /// Whether this rank reaches `rank` by loads and stores. That holds on the shared route, and
  /// where another route allocates the windows' memory and maps it for the node's ranks.
  [[nodiscard]] bool is_direct(int rank) const noexcept {
    return route(rank) == Route::shared || std::ranges::binary_search(mapped_by_route_, rank);
  }

  [[nodiscard]] std::optional<Route> requested_route() const noexcept { return requested_route_; }

  /// What a wait for a signal must poll, which depends on the way that the signal is likely to
  /// come.
  [[nodiscard]] PollMode signal_poll_mode() const noexcept {
    if (pool.route() == Route::shared) return PollMode::memory;
    const bool has_no_shared_peer = !share_on_node_ || team.node_ranks().size() == 1;
    const bool is_message =
        pool.route() == Route::message || (pool.route() == Route::rma && claims.has_value());
    return is_message && has_no_shared_peer ? PollMode::batch : PollMode::mpi;
  }

  /// Whether anything takes another route than `shared`.
  [[nodiscard]] bool uses_mpi() const noexcept {
    return team.spans_nodes() || !pool.is_all_shared();
  }

  /// If many destroyed engines still have puts in flight, this first waits for those.
  [[nodiscard]] std::shared_ptr<Channel> open_channel(Route route);

  /// Collective. Lets the `rma` route send messages, unless the application has asked for that
  /// route.
  void allow_messages_on_rma();

  /// Collective. Completes the requests of all channels, of which the `own` are the calling
  /// engine's, and runs the barrier of a fence.
  void fence(CallName call, std::span<const std::shared_ptr<Channel>> own);

  /// These cover the MpiAmTransport, and call the Transport function of the same name.
  void quiet();
  [[nodiscard]] bool is_quiet();
  /// Makes what has arrived visible to this rank's loads, and its stores to peers' requests.
  void synchronize() {
    if (!uses_mpi()) return;
    am.synchronize();
    // In the unified model, which Window insists on, `MPI_Win_sync` is this and a poll.
    Doorbell::fence();
  }

  Team team;
  CheckedCollectives collectives{team};
  std::optional<DynamicWindow> dynamic_window;  ///< From the first `expose` that needs one.
  std::optional<Route> route_to_exposed;        ///< From the first `expose`.
  WindowPool pool;
  std::optional<ClaimWindow> claims;  ///< From `allow_messages_on_rma`.
  MpiAmTransport am{team, pool};
  NoticeRelay notices{team, collectives, am};
  // Channels refer to the registry by a weak pointer, as they may outlive the area.
  std::shared_ptr<ChannelRegistry> shared_channels = std::make_shared<ChannelRegistry>();
  ChannelRegistry& channels = *shared_channels;
  RoundCarrier round_carrier{team, am};

 private:
  auto& transport(Route route) { return transports_.at(static_cast<std::size_t>(route)); }

  void each_transport(void (Transport::*step)());

  std::optional<Route> requested_route_;
  bool share_on_node_;
  std::vector<int> mapped_by_route_;
  std::array<std::shared_ptr<Transport>, host_route_count> transports_;  // null where not needed

 public:
  AreaProgress progress;  ///< Last, so that nothing polls the others while they are destroyed.
};

}  // namespace transom::detail
