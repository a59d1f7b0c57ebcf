#include "mpi/area_state.hpp"

#include "core/kernels/kernels.hpp"
#include "core/text.hpp"
#include "mpi/registry.hpp"

#include <transom/error.hpp>

#include <random>

namespace transom::detail {
namespace {

/// Collective. Reads this rank's settings, and makes sure that all ranks have the same.
std::optional<Route> agree_on_route(const Team& team, const WindowAreaOptions& options) {
  std::optional<Route> route;
  team.together([&] {
    static_cast<void>(kernels());
    route = requested_route(options.route);
    if (route == Route::shared && team.spans_nodes()) {
      throw InvalidArgument(
          "the shared route was asked for, but the ranks are on several nodes. Leave the route "
          "unset, or build the area on the ranks of one node");
    }
  });

  const Consensus choice =
      team.vote(Consensus(route ? static_cast<std::uint32_t>(*route) + 1 : 0, team.rank()));
  if (choice.unanimous()) return route;
  const auto says = [](const Consensus::Voice& voice) {
    return concat("rank ", voice.rank, " asks for the route ",
                  voice.value == 0 ? "auto" : to_string(static_cast<Route>(voice.value - 1)));
  };
  throw InvalidArgument(concat(says(choice.least()), ", but ", says(choice.most()),
                               ". Give all ranks the same options and TRANSOM_ROUTE"));
}

std::uint64_t agree_on_id(const Team& team) {
  std::array<std::uint64_t, 1> id{};
  team.together([&] {
    std::random_device entropy;
    id[0] = std::uniform_int_distribution<std::uint64_t>()(entropy);
  });
  Team::reduce(team.comm(), id, MPI_BXOR);
  return id[0];
}

}  // namespace

Fabric::Fabric(Team members, std::optional<Route> requested)
    : team(std::move(members)),
      share_on_node(requested.value_or(Route::shared) == Route::shared),
      far_route(team.size() == 1
                    ? Route::shared
                    : requested.value_or(team.spans_nodes() ? Route::rma : Route::shared)),
      near(make_transport(Route::shared, team, pool)),
      far(make_transport(far_route, team, pool)) {}

std::shared_ptr<AreaState> AreaState::build(MPI_Comm comm, const WindowAreaOptions& options) {
  Registry& registry = Registry::instance();
  registry.watch_for_finalize();
  Team team(comm);
  const std::optional<Route> route = agree_on_route(team, options);
  const std::uint64_t id = agree_on_id(team);
  registry.free_abandoned(team);
  auto area = std::make_shared<AreaState>(std::move(team), route, id);
  registry.add(area);
  return area;
}

AreaState::AreaState(Team team, std::optional<Route> requested, std::uint64_t id)
    : id_(id), fabric_(std::make_unique<Fabric>(std::move(team), requested)) {
  rank = fabric_->team.rank();
  size = fabric_->team.size();
  const auto is_direct = [&](int peer) {
    return peer >= 0 && peer < size && fabric_->route(peer) == Route::shared;
  };
  int first = rank;
  int last = rank;
  while (is_direct(first - 1)) --first;
  while (is_direct(last + 1)) ++last;
  first_direct = static_cast<unsigned>(first);
  direct_count = static_cast<unsigned>(last - first + 1);
}

WindowAreaStatistics AreaState::statistics() const {
  const Ledger::Usage usage = ledger_.usage();
  if (!open) return {.peak_bytes = usage.peak};
  const WindowPool::Totals totals = fabric_->pool.totals();
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = totals.bytes + fabric_->agreement.bytes(),
          .windows = totals.handles + 1};
}

void AreaState::trim() {
  convene(Collective::trim, Spread());
  fabric_->pool.trim();
}

void AreaState::close() {
  if (!open) return;
  const Objection own = objection_to(Collective::close);
  if (!own) drain();
  overrule(Collective::close, fabric_->agreement.vote(Collective::close, own));
  tear_down("close()");
  Registry::instance().remove(*this);
}

void AreaState::drain() { fabric_->far->drain(); }

void AreaState::tear_down(const char* reason) noexcept {
  open = false;
  direct_count = 0;
  closed_by_ = reason;
  fabric_.reset();
}

/// On one node a thread that may not enter MPI can still tell the other ranks so.
Objection AreaState::objection_to(Collective collective) const {
  const Team& team = fabric_->team;
  if (team.spans_nodes()) team.require_mpi(name_of(collective));
  return {!team.may_enter_mpi(), rank};
}

void AreaState::overrule(Collective collective, const Objection& barred) {
  if (!barred) return;
  throw InvalidState(concat("on rank ", barred.rank(), ": ", name_of(collective),
                            " needs MPI, but ", thread_rule));
}

void AreaState::throw_closed(const char* operation) const {
  throw InvalidState(concat(operation, " needs an area that ", closed_by_, " has already freed"));
}

void AreaState::throw_no_rank(const char* operation, int peer, const Owner* buffer) const {
  throw InvalidArgument(concat(operation, " names rank ", peer, ", but the area has ranks 0 to ",
                               size - 1, buffer_note(buffer)));
}

}  // namespace transom::detail
