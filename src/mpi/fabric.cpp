#include "mpi/fabric.hpp"

#include "core/local/binding.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"
#include "mpi/open_mpi_4.hpp"

namespace transom::detail {
namespace {

std::optional<Route> forced_route(const WindowAreaOptions& options) {
  return options.route && is_host_route(*options.route) ? options.route : std::nullopt;
}

Approach first_approach(const Team& team, std::optional<Route> forced) {
  if (team.size() == 1) return {Route::shared, false};
  if (forced) return {*forced, false, supplier_of(*forced)};
  return {team.spans_nodes() ? Route::rma : Route::shared, true};
}

/// Collective.
WindowPool::Prepare preparation(const Team& team, const WindowAreaOptions& options) {
  std::optional<Binding> binding;
  team.together([&] {
    if (options.placement) binding.emplace(Topology::shared(), *options.placement);
  });
  return [binding, pages = options.pages](std::span<std::byte> share) {
    if (pages == Pages::transparent_huge) advise_huge_pages(share);
    if (binding) binding->apply(share);
  };
}

}  // namespace

Fabric::Fabric(Team members, const WindowAreaOptions& options)
    : team(std::move(members)),
      pool(team, agreement, first_approach(team, forced_route(options)),
           preparation(team, options)),
      options_(options),
      share_on_node_(forced_route(options).value_or(Route::shared) == Route::shared) {
  for (const Route route : {Route::shared, Route::rma, Route::message, pool.route()}) {
    auto& transport = transports_.at(static_cast<std::size_t>(route));
    if (!transport) transport = make_transport(route, {team, pool, messenger});
  }
  if (supplier_of(pool.route()) != nullptr) {
    const auto bases = pool.window(0)->shares()->bases();
    for (std::size_t i = 0; i < bases.size(); ++i) {
      if (bases[i] != 0) mapped_by_route_.push_back(team.neighbours()[i]);
    }
  }
  engage(*pool.window(0));
}

Approach Fabric::approach_to_exposed() const noexcept {
  if (team.size() == 1) return {Route::shared, false};
  const bool has_windows = pool.route() == Route::shared || pool.route() == Route::rma;
  return {has_windows ? Route::rma : Route::message, share_on_node_};
}

Route Fabric::atomics_route(const Window& window, const Place& target) const {
  if (target.direct != nullptr && !window.has_mpi_atomics()) return Route::shared;
  if (window.atomics_route() != window.route()) warn_of_fallback(Fallback::atomics);
  return window.atomics_route();
}

void Fabric::engage(const Window& window) {
  const bool fell_back = window.has_fallen_back();
  const bool wants_thread =
      options_.progress_thread.value_or(fell_back && team.allows_any_thread());
  if (enrolments_.empty() && (uses_mpi() || wants_thread)) enrol();
  if (auto thread = ProgressThread::share(team, wants_thread && !progress_thread_)) {
    progress_thread_ = std::move(thread);
  }
  if (fell_back && window.route() == Route::message && team.rank() == 0) {
    warn_of_fallback(Fallback::copies);
  }
}

void Fabric::enrol() {
  enrolments_.emplace_back(messenger);
  Service* const own = transports_.at(static_cast<std::size_t>(pool.route()))->service();
  if (own != nullptr) enrolments_.emplace_back(*own);
  team.set_service(own != nullptr ? *own : messenger);
}

void Fabric::warn_of_fallback(Fallback what) const {
  static std::array<std::atomic<bool>, 2> warned{};
  if (options_.progress_thread || team.allows_any_thread()) return;
  if (warned.at(static_cast<std::size_t>(what)).exchange(true)) return;
  const char* const why = what == Fallback::copies
                              ? "MPI cannot make a window here, so copies"
                              : "this MPI's atomics are unsafe here, so atomics";
  warn(concat(
      why,
      " travel as messages, which a rank serves only while it is in a Transom call. If a rank "
      "may block in plain MPI while others access it, wait with Engine::wait(MPI_Request&), or ask "
      "MPI_Init_thread for MPI_THREAD_MULTIPLE to get a progress thread",
      open_mpi_4::window_advice, ". TRANSOM_PROGRESS_THREAD=off silences this"));
}

std::shared_ptr<Channel> Fabric::open_channel(Route route) {
  if (route != Route::shared && team.may_enter_mpi() && roster.has_many_retired()) settle();
  return roster.add(transports_.at(static_cast<std::size_t>(route))->open_channel());
}

void Fabric::settle() {
  if (!uses_mpi()) return;
  Roster::Channels retired = roster.take_retired();
  each_transport(&Transport::settle);
  if (retired.empty()) return;
  retired.clear();
  each_transport(&Transport::settle);  // for what they left behind
}

bool Fabric::is_settled() {
  return messenger.is_settled() &&
         transports_.at(static_cast<std::size_t>(pool.route()))->is_settled();
}

void Fabric::each_transport(void (Transport::*step)()) {
  for (const auto& transport : transports_) {
    if (transport) ((*transport).*step)();
  }
}

}  // namespace transom::detail
