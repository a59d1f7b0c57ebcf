#include "tool/bench/harness/rank_group.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/failure.hpp"
#include "mpi/runtime/node_memory.hpp"
#include "mpi/runtime/progress_hook.hpp"
#include "tool/job/node_map.hpp"
#include "tool/report/text.hpp"

namespace transom::bench {
namespace {

/// Returns the one route that an area without options takes. Unless `TRANSOM_ROUTE` forces one,
/// only `shared` is such a route: elsewhere Transom chooses for each operation.
std::optional<Route> single_route(const WindowArea& area) {
  Route farthest = Route::shared;
  for (int peer = 0; peer < area.size(); ++peer) farthest = std::max(farthest, area.route(peer));
  if (farthest == Route::shared || detail::requested_route({}) == farthest) return farthest;
  return std::nullopt;
}

}  // namespace

RankGroup::RankGroup(detail::Comm ranks, const Options& options, tool::Watchdog& watchdog,
                     AreaCheck check_device_area)
    : comm_(std::move(ranks)),
      watchdog_(watchdog),
      default_(comm_.get(), tool::is_oversubscribed(detail::Team(comm_.get())), options,
               std::nullopt) {
  const std::span<const int> node = default_.area.node_ranks();
  info_ = {.ranks = default_.area.size(),
           .nodes = node.front() == default_.rank ? 1 : 0,
           .route = single_route(default_.area)};
  MPI_Allreduce(MPI_IN_PLACE, &info_.nodes, 1, MPI_INT, MPI_SUM, default_.comm);

  for (const Route route : detail::built_routes()) {
    if (route != info_.route && detail::is_host_route(route) == options.is_on_device()) continue;
    info_.routes.push_back(route);
    if (route == info_.route) continue;
    const auto index = static_cast<std::size_t>(route);
    skip_reasons_.at(index) = route == Route::shared && !default_.is_one_node()
                                  ? default_.skip_reason(Variant::lower_bound)
                                  : options.skip_reason(to_string(route));
    if (!skip_reasons_.at(index).empty()) continue;
    try {
      auto fixture =
          std::make_unique<Fixture>(default_.comm, default_.is_oversubscribed(), options, route);
      if (options.is_on_device()) check_device_area(fixture->area, options);
      by_route_.at(index) = std::move(fixture);
    } catch (const Error& error) {
      skip_reasons_.at(index) = detail::without_prefix(error.what());
    }
  }
}

Fixture* RankGroup::fixture(Route route) noexcept {
  return route == info_.route ? &default_ : by_route_[static_cast<std::size_t>(route)].get();
}

const std::string& RankGroup::skip_reason(Route route) const {
  return skip_reasons_.at(static_cast<std::size_t>(route));
}

void RankGroup::begin_case(std::string_view pattern, std::string_view size) {
  case_ =
      detail::concat(pattern, " at ", size, " with ", report::group_text(info_.ranks, info_.nodes));
  watchdog_.begin(case_);
}

/// Without this check, malloc would succeed and the system would later kill the job.
void RankGroup::require_memory(std::size_t bytes) const {
  constexpr std::size_t max_arrays = 8;
  const std::size_t available = detail::memory_limit_for_window(1).bytes;
  const std::size_t local_ranks = (default_.area.node_ranks().size() + 1) / 2;
  const bool fits = bytes <= available / max_arrays / local_ranks;
  if (default_.allreduce_max(fits ? 0.0 : 1.0) != 0)
    throw OutOfMemory("a host has too little memory for this size");
}

void RankGroup::trim() {
  watchdog_.set_variant({});
  for (const Route route : info_.routes) {
    if (Fixture* const one = fixture(route)) one->area.trim();
  }
}

bool RankGroup::take_sample(std::string_view variant, bool is_baseline,
                            const std::function<void()>& work) {
  const PreemptionMeter meter;  // It includes the barrier, where a rank may yield its core.
  default_.barrier();
  watchdog_.set_variant(variant);
  try {
    std::optional<detail::progress_hook::Suspension> recess;
    if (is_baseline) recess.emplace();
    work();
  } catch (const std::exception& error) {
    // The other ranks may be blocked in a baseline's MPI calls, so only an abort reaches them.
    detail::end_job(detail::concat(variant, " failed in ", case_, " on rank ", default_.rank),
                    error.what());
  }
  const bool is_disturbed = meter.has_lost_core() && !default_.is_oversubscribed();
  return default_.allreduce_max(is_disturbed ? 1.0 : 0.0) != 0;
}

}  // namespace transom::bench
