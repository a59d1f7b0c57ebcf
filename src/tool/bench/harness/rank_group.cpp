#include "tool/bench/harness/rank_group.hpp"

#include "core/text.hpp"
#include "mpi/failure.hpp"
#include "mpi/node_memory.hpp"
#include "mpi/progress_hook.hpp"
#include "mpi/team.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/job/node_map.hpp"
#include "tool/report/text.hpp"

namespace transom::bench {

Venue::Venue(detail::Comm ranks, const Options& options, tool::Watchdog& watchdog)
    : comm_(std::move(ranks)),
      watchdog_(watchdog),
      main_(comm_.get(), tool::is_crowded(detail::Team(comm_.get())), options, std::nullopt) {
  const std::span<const int> node = main_.area.node_ranks();
  group_ = {.ranks = main_.area.size(),
            .nodes = node.front() == main_.rank ? 1 : 0,
            .route = Route::shared};
  MPI_Allreduce(MPI_IN_PLACE, &group_.nodes, 1, MPI_INT, MPI_SUM, main_.comm);
  for (int peer = 0; peer < group_.ranks; ++peer)
    group_.route = std::max(group_.route, main_.area.route(peer));

  for (const Route route : detail::built_routes()) {
    if (route != group_.route && detail::is_host_route(route) == options.is_on_device()) continue;
    group_.routes.push_back(route);
    if (route == group_.route) continue;
    const auto index = static_cast<std::size_t>(route);
    obstacles_.at(index) = route == Route::shared && !main_.is_one_node()
                               ? main_.obstacle(Contender::floor)
                               : options.objection_to(to_string(route));
    if (!obstacles_.at(index).empty()) continue;
    try {
      auto stage = std::make_unique<Stage>(main_.comm, main_.is_crowded(), options, route);
      if (options.is_on_device()) try_device_area(stage->area, options);
      others_.at(index) = std::move(stage);
    } catch (const Error& error) {
      obstacles_.at(index) = detail::without_prefix(error.what());
    }
  }
}

Stage* Venue::stage(Route route) noexcept {
  return route == group_.route ? &main_ : others_[static_cast<std::size_t>(route)].get();
}

const std::string& Venue::obstacle(Route route) const {
  return obstacles_.at(static_cast<std::size_t>(route));
}

void Venue::begin(std::string_view pattern, std::string_view size) {
  case_ = detail::concat(pattern, " at ", size, " with ",
                         report::group_text(group_.ranks, group_.nodes));
  watchdog_.begin(case_);
}

/// The heap would grant the private arrays, and the system then kill the job.
void Venue::require_room(std::size_t bytes) const {
  constexpr std::size_t most_arrays = 8;
  const std::size_t room = detail::room_for_window(1).bytes;
  const std::size_t sharers = (main_.area.node_ranks().size() + 1) / 2;
  if (main_.most(std::size_t{bytes > room / most_arrays / sharers ? 1U : 0U}) != 0) {
    throw OutOfMemory("a host has too little memory for this size");
  }
}

void Venue::trim() {
  watchdog_.blame({});
  for (const Route route : group_.routes) {
    if (Stage* const one = stage(route)) one->area.trim();
  }
}

void Venue::take_turn(std::string_view contender, bool is_rival,
                      const std::function<void()>& turn) {
  main_.gather();
  std::optional<detail::progress_hook::Recess> recess;
  if (is_rival) recess.emplace();
  watchdog_.blame(contender);
  try {
    turn();
  } catch (const std::exception& error) {
    // The other ranks are inside a rival's MPI calls, where nothing else reaches them.
    detail::end_job(detail::concat(contender, " failed in ", case_, " on rank ", main_.rank),
                    error.what());
  }
}

}  // namespace transom::bench
