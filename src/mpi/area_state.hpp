#pragma once

#include "mpi/agreement.hpp"
#include "mpi/ledger.hpp"
#include "mpi/routes/transport.hpp"
#include "mpi/team.hpp"
#include "mpi/window_pool.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/area/window_area.hpp>

#include <atomic>
#include <memory>
#include <optional>

namespace transom::detail {

/// The parts of an area that need MPI, in the order of their making. Building and destroying them
/// are collective.
struct Fabric {
  Fabric(Team members, std::optional<Route> requested);

  /// The route to a rank, and the one that all atomics take.
  [[nodiscard]] Route route(int rank) const noexcept {
    return rank == team.rank() || (share_on_node && team.neighbour_index(rank)) ? Route::shared
                                                                                : far_route;
  }
  [[nodiscard]] Transport& transport(Route route) const noexcept {
    return route == Route::shared ? *near : *far;
  }

  Team team;
  Agreement agreement{team};
  WindowPool pool{team, agreement};
  bool share_on_node;
  Route far_route;  ///< To the ranks that `shared` does not reach; `shared` if there are none.
  std::shared_ptr<Transport> near;
  std::shared_ptr<Transport> far;
};

/// What a WindowArea, its buffers and its engines share. Only `close` and `tear_down` free what
/// needs MPI; the rest is safe to keep, and to destroy, at any time.
class AreaState : public AreaHead {
 public:
  /// Collective. Builds an area, after freeing those on the same ranks that all have let go of.
  [[nodiscard]] static std::shared_ptr<AreaState> build(MPI_Comm comm,
                                                        const WindowAreaOptions& options);

  AreaState(Team team, std::optional<Route> requested, std::uint64_t id);

  /// The same on all its ranks, and different from every other area's.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }

  /// Throws InvalidState, naming `operation`, once the area is closed.
  [[nodiscard]] Fabric& fabric(const char* operation) const {
    if (!open) throw_closed(operation);
    return *fabric_;
  }

  [[nodiscard]] Ledger& ledger() noexcept { return ledger_; }
  [[nodiscard]] std::atomic<std::size_t>& engines() noexcept { return engines_; }
  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// Throws InvalidArgument, naming `operation`, if there is no such rank.
  void check_rank(const char* operation, int peer, const Owner* buffer = nullptr) const {
    if (peer < 0 || peer >= size) throw_no_rank(operation, peer, buffer);
  }

  /// The first round of a collective that may free or make windows. It reclaims what all ranks
  /// have dropped, and returns the outcome of `ballot`.
  template <class Ballot>
  Ballot convene(Collective collective, const Ballot& ballot);

  void trim();
  void close();

  /// Completes this rank's requests, ahead of `tear_down`.
  void drain();

  /// Frees the windows and communicators. Every rank must be known to be doing the same.
  void tear_down(const char* reason) noexcept;

 private:
  [[noreturn]] void throw_closed(const char* operation) const;
  [[noreturn]] void throw_no_rank(const char* operation, int peer, const Owner* buffer) const;
  [[nodiscard]] Objection objection_to(Collective collective) const;
  static void overrule(Collective collective, const Objection& barred);

  std::uint64_t id_;
  std::unique_ptr<Fabric> fabric_;
  Ledger ledger_;
  std::atomic<std::size_t> engines_ = 0;
  const char* closed_by_ = nullptr;
};

template <class Ballot>
Ballot AreaState::convene(Collective collective, const Ballot& ballot) {
  struct Opening {
    Objection barred;
    Ledger::Drops drops;
    Ballot rest;
  };
  Fabric& parts = fabric(name_of(collective));
  // Puts left on their way to a block that is dropped here must land before it can be reused.
  const Opening own{objection_to(collective), ledger_.collect_drops(), ballot};
  if (!own.barred) parts.far->settle();
  const Opening outcome = parts.agreement.vote(collective, own);
  overrule(collective, outcome.barred);
  ledger_.reclaim(outcome.drops, collective, parts.agreement, parts.pool);
  return outcome.rest;
}

}  // namespace transom::detail
