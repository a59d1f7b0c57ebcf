#include "mpi/fabric.hpp"

#include "core/local/binding.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"
#include "mpi/open_mpi_4.hpp"

namespace transom::detail {
namespace {

Approach first_approach(const Team& team, std::optional<Route> requested) {
  if (team.size() == 1) return {Route::shared, false};
  if (requested) return {*requested, false};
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
      pool(team, agreement, first_approach(team, options.route), preparation(team, options)),
      options_(options),
      share_on_node_(options.route.value_or(Route::shared) == Route::shared) {
  for (std::size_t route = 0; route < route_count; ++route) {
    transports_.at(route) = make_transport(static_cast<Route>(route), {team, pool, messenger});
  }
  engage(*pool.window(0));
}

Approach Fabric::approach_to_exposed() const noexcept {
  if (team.size() == 1) return {Route::shared, false};
  return {pool.route() == Route::message ? Route::message : Route::rma, share_on_node_};
}

void Fabric::engage(const Window& window) {
  const bool fell_back =
      window.atomics_route() == Route::message && options_.route != Route::message;
  const bool wants_thread =
      options_.progress_thread.value_or(fell_back && team.allows_any_thread());
  if (!enrolment_ && (uses_mpi() || wants_thread)) {
    enrolment_.emplace(messenger);
    team.set_service(messenger);
  }
  if (auto thread = ProgressThread::share(team, wants_thread && !progress_thread_)) {
    progress_thread_ = std::move(thread);
  }
  if (fell_back && window.route() == Route::message && team.rank() == 0) {
    warn_of_fallback(Fallback::copies);
  }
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

void Fabric::each_transport(void (Transport::*step)()) {
  for (const auto& transport : transports_) ((*transport).*step)();
}

}  // namespace transom::detail
