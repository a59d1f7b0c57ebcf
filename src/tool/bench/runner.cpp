#include "tool/bench/runner.hpp"

#include "core/text.hpp"
#include "mpi/node_memory.hpp"
#include "mpi/team.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

constexpr Seconds turn_length{0.004};

/// A case whose turns are far longer than they should be gets fewer of them.
constexpr Seconds case_length_per_round{0.15};
constexpr int fewest_rounds = 5;

Seconds first_ranks(const Stage& stage, Seconds own) {
  double seconds = own.count();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(&seconds, 1, MPI_DOUBLE, 0, stage.comm, &request);
  detail::Team::wait(request);
  return Seconds(seconds);
}

/// A contender, by one route if it is Transom.
struct Entrant {
  const Stage* stage;
  Case* work;
  Contender contender;
  Score* score;
  std::size_t repeats = 1;
  Seconds turn{};
};

Seconds take_turn(const Pattern& pattern, Entrant& entrant) {
  // Not MPI_Barrier, which may spin on a core that a rank needs to finish the last turn.
  MPI_Request all_here = MPI_REQUEST_NULL;
  MPI_Ibarrier(entrant.stage->comm, &all_here);
  detail::Team::wait(all_here);
  Seconds counted{};
  try {
    entrant.turn = timed([&] { counted = entrant.work->run(entrant.contender, entrant.repeats); });
  } catch (const std::exception& error) {
    // The other ranks are inside a rival's MPI calls, where nothing else reaches them.
    detail::warn(detail::concat(error.what(), " (", pattern.name, ", ", name_of(entrant.contender),
                                ", on rank ", entrant.stage->rank, ")"));
    MPI_Abort(entrant.stage->comm, 1);
  }
  return counted;
}

/// Warms the contender up, and finds how many repeats fill a turn.
void calibrate(const Pattern& pattern, Entrant& entrant) {
  take_turn(pattern, entrant);
  take_turn(pattern, entrant);  // which faults in the other half of a pattern that alternates
  for (;; entrant.repeats *= 4) {
    take_turn(pattern, entrant);
    entrant.turn = first_ranks(*entrant.stage, entrant.turn);
    if (entrant.turn > turn_length / 4) break;
  }
  const double scale = turn_length / entrant.turn;
  entrant.repeats = std::max<std::size_t>(
      1, static_cast<std::size_t>(static_cast<double>(entrant.repeats) * scale));
  entrant.turn = std::max(entrant.turn, turn_length);
}

void compete(const Pattern& pattern, std::vector<Entrant> entrants, int rounds) {
  if (pattern.once_a_turn) {
    rounds = std::max(rounds / 8, 1);
  } else {
    Seconds round_length{};
    for (Entrant& entrant : entrants) {
      calibrate(pattern, entrant);
      round_length += entrant.turn;
    }
    if (round_length > case_length_per_round) {
      const auto affordable = static_cast<int>(rounds * (case_length_per_round / round_length));
      rounds = std::min(rounds, std::max(affordable, fewest_rounds));
    }
  }
  for (int round = 0; round < rounds && !entrants.empty(); ++round) {
    for (Entrant& entrant : entrants) {
      const double repeat =
          take_turn(pattern, entrant).count() / static_cast<double>(entrant.repeats);
      entrant.score->seconds.push_back(repeat / entrant.work->units());
    }
    std::rotate(entrants.begin(), entrants.begin() + 1, entrants.end());
  }
  for (Entrant& entrant : entrants) std::ranges::sort(entrant.score->seconds);
}

/// A case on one stage, or why there is none.
struct Setup {
  Setup(Stage& on, const Pattern& pattern, const Size& size) : stage(on) {
    // The heap would grant the private arrays, and the system then kill the job.
    constexpr std::size_t most_arrays = 8;
    const detail::Room room = detail::room_for_window(1);
    int fits = size.bytes * most_arrays <= room.bytes ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &fits, 1, MPI_INT, MPI_MIN, stage.comm);
    try {
      if (fits == 0) throw OutOfMemory("a host has too little memory for this size");
      work = pattern.set_up(stage, size);
    } catch (const OutOfMemory& error) {
      failure = detail::without_prefix(error.what());
    }
  }

  void enter(Contender contender, Score& score, std::vector<Entrant>& entrants) const {
    score.skipped = work ? stage.obstacle(contender) : failure;
    if (score.skipped.empty()) score.skipped = work->obstacle(contender);
    if (score.skipped.empty()) entrants.push_back({&stage, work.get(), contender, &score});
  }

  Stage& stage;
  std::unique_ptr<Case> work;
  std::string failure;
};

Route route_across(const Stage& stage) {
  Route route = stage.area.route(stage.area.size() - 1);
  MPI_Bcast(&route, sizeof route, MPI_BYTE, 0, stage.comm);
  return route;
}

}  // namespace

Runner::Runner(MPI_Comm ranks, bool crowded, const Options& options)
    : main_(ranks, crowded, options, std::nullopt), default_route_(route_across(main_)) {
  for (const Route route : routes) {
    const auto index = static_cast<std::size_t>(route);
    if (route == default_route_ || options.is_on_device()) continue;
    if (route == Route::shared && !main_.is_one_node()) {
      obstacles_.at(index) = main_.obstacle(Contender::floor);
      continue;
    }
    try {
      others_.at(index) = std::make_unique<Stage>(ranks, crowded, options, route);
    } catch (const Error& error) {
      obstacles_.at(index) = detail::without_prefix(error.what());
    }
  }
}

Row Runner::measure(const Pattern& pattern, const Size& size, int rounds) {
  Row row{&pattern, size, {}, {}};
  std::vector<Setup> setups;
  std::vector<Entrant> entrants;
  setups.emplace_back(main_, pattern, size);
  for (const Contender contender :
       main_.options.is_on_device() ? device_contenders : host_contenders) {
    setups[0].enter(contender, row.scores.at(static_cast<std::size_t>(contender)), entrants);
  }
  for (std::size_t i = 0; i < routes.size(); ++i) {
    if (!others_.at(i) || !pattern.every_route) {
      row.by_route.at(i).skipped =
          obstacles_.at(i).empty()
              ? detail::concat(pattern.name, " runs by the default route alone")
              : obstacles_.at(i);
    } else {
      setups.emplace_back(*others_.at(i), pattern, size)
          .enter(Contender::transom, row.by_route.at(i), entrants);
    }
  }
  compete(pattern, entrants, rounds);
  row.by_route.at(static_cast<std::size_t>(default_route_)) = row.of(Contender::transom);
  for (Setup& setup : setups) {
    setup.work.reset();
    setup.stage.area.trim();
  }
  return row;
}

}  // namespace transom::bench
