#include "mpi/area/area_context.hpp"

#include "core/memory/pages.hpp"
#include "core/numa/binding.hpp"
#include "mpi/comm/collectives.hpp"

namespace transom::detail {
namespace {

constexpr std::size_t most_retired = 256;

std::optional<Route> forced_route(const WindowAreaOptions& options) {
  return options.route && is_host_route(*options.route) ? options.route : std::nullopt;
}

/// Collective.
WindowConfig first_window_config(const Team& team, std::optional<Route> forced) {
  if (team.size() == 1) return {Route::shared, false};
  if (forced) return {*forced, false, segment_factory_of(*forced)};
  if (!team.spans_nodes()) return {Route::shared, true};
  return {Route::rma, true, nullptr, true, all_have_progress_hook(team)};
}

/// Collective.
WindowPool::Prepare page_setup(const Team& team, const WindowAreaOptions& options) {
  std::optional<Binding> binding;
  all_or_none(team, [&] {
    if (options.placement) binding.emplace(Topology::shared(), *options.placement);
  });
  return [binding, pages = options.pages](std::span<std::byte> part) {
    if (pages == Pages::transparent_huge) advise_huge_pages(part);
    if (binding) binding->apply(part);
  };
}

void end_fence(std::span<const std::shared_ptr<Channel>> channels) {
  for (const auto& channel : channels) {
    if (!channel) continue;
    const std::scoped_lock lock(*channel);
    channel->end_fence();
  }
}

}  // namespace

AreaContext::AreaContext(Team members, const WindowAreaOptions& options)
    : team(std::move(members)),
      pool(team, collectives, first_window_config(team, forced_route(options)),
           page_setup(team, options)),
      requested_route_(options.route),
      share_on_node_(forced_route(options).value_or(Route::shared) == Route::shared),
      progress(team, options.progress_thread) {
  for (const Route route : {Route::shared, Route::rma, Route::message, pool.route()}) {
    if (!transport(route)) transport(route) = make_transport(route, {team, pool, am});
  }
  if (segment_factory_of(pool.route()) != nullptr) {
    const auto bases = pool.window(0)->segment()->bases();
    for (std::size_t i = 0; i < bases.size(); ++i) {
      if (bases[i] != 0) mapped_by_route_.push_back(team.node_ranks()[i]);
    }
  }
  if (pool.window(0)->has_mpi_atomics()) allow_messages_on_rma();

  progress.add(am);
  if (ProgressSource* const own = transport(pool.route())->progress_source()) progress.add(*own);
  progress.start(uses_mpi(), pool.window(0)->has_fallen_back());
  collectives.set_first_step(round_carrier);
  team.set_arbiter(notices);  // last, as a notice must not be in flight if this constructor throws
}

std::shared_ptr<Channel> AreaContext::open_channel(Route route) {
  if (route != Route::shared && team.may_enter_mpi() && channels.retired_count() >= most_retired) {
    for (const auto& retired : channels.take_retired()) {
      const std::scoped_lock lock(*retired);
      retired->flush();
    }
  }
  auto channel = transport(route)->open_channel();
  if (route != Route::shared) channels.add(channel);
  return channel;
}

void AreaContext::allow_messages_on_rma() {
  if (requested_route_ == Route::rma || claims) return;
  try {
    claims.emplace(team);
  } catch (const MpiError&) {  // thrown on every rank, and the route works without messages
    return;
  }
  // No rank may send a batch before its target knows how to claim it.
  all_or_none(team, [&] { am.set_claims(*claims); });
  transport(Route::rma)->allow_messages(*claims);
}

void AreaContext::fence(CallName call, std::span<const std::shared_ptr<Channel>> own) {
  channels.submit_logs();
  if (!uses_mpi()) return collectives.barrier(call);
  team.require_mpi("a fence off the shared route");
  // Another thread could revoke a batch after its target has seen the fence, and a retired channel
  // must be complete before it is destroyed.
  const bool is_alone = channels.has_only(own);
  const bool may_defer =
      !(claims && team.is_threaded()) && (is_alone || channels.retired_count() == 0);
  Channel* carried = nullptr;
  for (const auto& channel : own) {
    if (!channel) continue;
    const std::scoped_lock lock(*channel);
    if (may_defer && carried == nullptr && round_carrier.can_carry(*channel)) {
      carried = channel.get();
    } else {
      channel->begin_fence();
    }
  }
  // Another thread may be about to wait for its requests, and cannot count on a fence at their
  // target.
  if (!is_alone) {
    channels.complete_all(team.is_threaded() ? static_cast<void (Channel::*)()>(&Channel::flush)
                                             : &Channel::begin_fence,
                          own);
  }
  const auto barrier = [&] {
    synchronize();
    collectives.barrier(call);
  };
  if (may_defer) {
    round_carrier.complete_with(carried, [&] {
      each_transport(&Transport::quiet);
      barrier();
    });
  } else {
    quiet();
    barrier();
  }
  is_alone ? end_fence(own) : end_fence(channels.channels());
  synchronize();
}

void AreaContext::quiet() {
  if (!uses_mpi()) return;
  ChannelRegistry::Channels retired = channels.take_retired();
  am.complete_all();
  each_transport(&Transport::quiet);
  if (retired.empty()) return;
  retired.clear();
  each_transport(&Transport::quiet);  // for what the channels' destructors left to do
}

bool AreaContext::is_quiet() {
  if (team.spans_nodes() && !team.may_enter_mpi()) return false;
  return am.is_quiet() && transport(pool.route())->is_quiet();
}

void AreaContext::each_transport(void (Transport::*step)()) {
  for (const auto& one : transports_) {
    if (one) ((*one).*step)();
  }
}

}  // namespace transom::detail
