#include "mpi/area/area_context.hpp"

#include "core/memory/pages.hpp"
#include "core/numa/binding.hpp"
#include "core/util/text.hpp"
#include "mpi/runtime/progress_hook.hpp"

namespace transom::detail {
namespace {

/// How long a thread that may not enter MPI waits for the one that may, which could be joining it.
constexpr auto time_for_another_thread = std::chrono::seconds(5);

std::optional<Route> forced_route(const WindowAreaOptions& options) {
  return options.route && is_host_route(*options.route) ? options.route : std::nullopt;
}

/// Collective.
bool have_all_a_hook(const Team& team) {
  bool has_one = false;
  team.all_or_none([&] { has_one = progress_hook::is_available(); });
  return !team.allreduce_max(AnyRank(!has_one, team.rank()));
}

/// Collective.
WindowConfig first_window_config(const Team& team, std::optional<Route> forced) {
  if (team.size() == 1) return {Route::shared, false};
  if (forced) return {*forced, false, segment_factory_of(*forced)};
  if (!team.spans_nodes()) return {Route::shared, true};
  return {Route::rma, true, nullptr, have_all_a_hook(team)};
}

/// Collective.
WindowPool::Prepare preparation(const Team& team, const WindowAreaOptions& options) {
  std::optional<Binding> binding;
  team.all_or_none([&] {
    if (options.placement) binding.emplace(Topology::shared(), *options.placement);
  });
  return [binding, pages = options.pages](std::span<std::byte> share) {
    if (pages == Pages::transparent_huge) advise_huge_pages(share);
    if (binding) binding->apply(share);
  };
}

void warn_of_messages() {
  static std::atomic<bool> has_warned = false;
  if (has_warned.exchange(true)) return;
  warn(
      "this MPI has neither usable windows here nor a progress hook, so requests travel as "
      "messages, which a rank serves only while it is in a Transom call. If a rank may block in "
      "plain MPI while others access it, wait with Engine::wait(MPI_Request&), or ask "
      "MPI_Init_thread for MPI_THREAD_MULTIPLE to get a progress thread. "
      "TRANSOM_PROGRESS_THREAD=off silences this");
}

}  // namespace

AreaContext::AreaContext(Team members, const WindowAreaOptions& options)
    : team(std::move(members)),
      pool(team, collectives, first_window_config(team, forced_route(options)),
           preparation(team, options)),
      options_(options),
      share_on_node_(forced_route(options).value_or(Route::shared) == Route::shared) {
  for (const Route route : {Route::shared, Route::rma, Route::message, pool.route()}) {
    auto& transport = transports_.at(static_cast<std::size_t>(route));
    if (!transport) transport = make_transport(route, {team, pool, am});
  }
  if (segment_factory_of(pool.route()) != nullptr) {
    const auto bases = pool.window(0)->segment()->bases();
    for (std::size_t i = 0; i < bases.size(); ++i) {
      if (bases[i] != 0) mapped_by_route_.push_back(team.node_ranks()[i]);
    }
  }
  start_progress(uses_mpi(), pool.window(0)->has_fallen_back());
  team.set_arbiter(*this);
}

WindowPool::Block AreaContext::expose(std::span<std::byte> array) {
  if (!route_to_exposed_) route_to_exposed_ = choose_route_to_exposed();
  return pool.expose({array, *route_to_exposed_, dynamic_window ? &*dynamic_window : nullptr});
}

/// Messages are safe and quick, as the owner applies them. One-sided calls are for where only
/// Transom's own calls would serve messages.
Route AreaContext::choose_route_to_exposed() {
  if (team.size() == 1) return Route::shared;
  const bool has_windows = pool.route() == Route::shared || pool.route() == Route::rma;
  bool has_fallen_back = false;
  if (has_windows && !have_all_a_hook(team)) {
    try {
      dynamic_window.emplace(team);
    } catch (const MpiError& error) {  // which every rank has
      if (!share_on_node_) throw_no_window(error);
      has_fallen_back = true;
    }
  }
  start_progress(true, has_fallen_back);
  return dynamic_window ? Route::rma : Route::message;
}

void AreaContext::revoke(const Window& window) {
  window.revoke();
  const DynamicWindow* const dynamic = window.dynamic();
  const auto deadline = std::chrono::steady_clock::now() + time_for_another_thread;
  team.wait_to_the_end("other ranks' requests on an exposed array that is being dropped", [&] {
    const bool is_in_use =
        am.is_at_work_on(window) || (dynamic != nullptr && dynamic->is_in_use(window.id()));
    if (is_in_use && std::chrono::steady_clock::now() > deadline) {
      team.require_mpi("dropping an exposed buffer while another rank accesses it");
    }
    return !is_in_use;
  });
  const std::uintptr_t first = address_of(window.own().data());
  const CopyPlan::Bounds array{first, first + window.own().size()};
  if (team.may_enter_mpi()) {
    channels.give_back(array);
  } else if (channels.has_borrowed(array)) {
    warn(concat("dropping an exposed buffer under this rank's own requests needs MPI, but ",
                thread_rule, ". The requests go on until they are completed"));
  }
  if (may_progress() && team.may_enter_mpi()) window.detach();  // or else a later collective does
}

void AreaContext::start_progress(bool needs_mpi, bool has_fallen_back) {
  const bool wants_thread =
      options_.progress_thread.value_or(has_fallen_back && team.allows_any_thread());
  if (registrations_.empty() && (needs_mpi || wants_thread)) register_sources();
  if (auto thread = ProgressThread::share(team, wants_thread && !progress_thread_)) {
    progress_thread_ = std::move(thread);
  }
  if (has_fallen_back && !have_all_a_hook(team) && team.rank() == 0 && !options_.progress_thread &&
      !wants_thread) {
    warn_of_messages();
  }
}

void AreaContext::register_sources() {
  registrations_.emplace_back(am);
  ProgressSource* const own =
      transports_.at(static_cast<std::size_t>(pool.route()))->progress_source();
  if (own != nullptr) registrations_.emplace_back(*own);
  team.set_progress_source(own != nullptr ? *own : am);
}

bool AreaContext::may_warn(std::chrono::nanoseconds quiet) {
  if (am.has_heard_notice_within(quiet) || !collectives.is_first_to_warn(quiet)) return false;
  if (team.spans_nodes() && team.may_enter_mpi()) am.spread_notice();
  return true;
}

std::shared_ptr<Channel> AreaContext::open_channel(Route route) {
  if (route != Route::shared && team.may_enter_mpi() && channels.has_many_retired()) quiet();
  auto channel = transports_.at(static_cast<std::size_t>(route))->open_channel();
  if (route != Route::shared) channels.add(channel);
  return channel;
}

void AreaContext::quiet() {
  if (!uses_mpi()) return;
  ChannelRegistry::Channels retired = channels.take_retired();
  each_transport(&Transport::quiet);
  if (retired.empty()) return;
  retired.clear();
  each_transport(&Transport::quiet);  // for what they left behind
}

/// Nothing acknowledges a halo's messages, but the answer to a later batch shows that they are in.
bool AreaContext::is_quiet() {
  if (team.spans_nodes()) {
    if (!team.may_enter_mpi()) return false;
    for (const int rank : link_pool.take_addressed()) am.ping(rank);
  }
  return am.is_quiet() && transports_.at(static_cast<std::size_t>(pool.route()))->is_quiet();
}

void AreaContext::each_transport(void (Transport::*step)()) {
  for (const auto& transport : transports_) {
    if (transport) ((*transport).*step)();
  }
}

}  // namespace transom::detail
