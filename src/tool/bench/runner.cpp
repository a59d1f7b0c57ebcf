#include "tool/bench/runner.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

constexpr Seconds turn_length{0.005};

/// A case whose turns are far longer than they should be gets fewer of them.
constexpr Seconds case_length_per_round{0.15};
constexpr int fewest_rounds = 5;

Seconds first_ranks(const Stage& stage, Seconds own) {
  double seconds = own.count();
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, stage.comm);
  return Seconds(seconds);
}

struct Entrant {
  Contender contender;
  std::size_t repeats = 1;
  Seconds turn{};
};

Seconds take_turn(const Stage& stage, const Pattern& pattern, Case& work, Entrant& entrant) {
  MPI_Barrier(stage.comm);
  Seconds counted{};
  try {
    entrant.turn = timed([&] { counted = work.run(entrant.contender, entrant.repeats); });
  } catch (const std::exception& error) {
    // The other ranks are inside a rival's MPI calls, where nothing else reaches them.
    detail::warn(detail::concat(error.what(), " (", pattern.name, ", ", name_of(entrant.contender),
                                ", on rank ", stage.rank, ")"));
    MPI_Abort(stage.comm, 1);
  }
  return counted;
}

/// Warms the contender up, and finds how many repeats fill a turn.
Entrant calibrate(const Stage& stage, const Pattern& pattern, Case& work, Contender contender) {
  Entrant entrant{contender};
  take_turn(stage, pattern, work, entrant);
  for (;; entrant.repeats *= 4) {
    take_turn(stage, pattern, work, entrant);
    entrant.turn = first_ranks(stage, entrant.turn);
    if (entrant.turn > turn_length / 4) break;
  }
  const double scale = turn_length / entrant.turn;
  entrant.repeats = std::max<std::size_t>(
      1, static_cast<std::size_t>(static_cast<double>(entrant.repeats) * scale));
  entrant.turn = std::max(entrant.turn, turn_length);
  return entrant;
}

}  // namespace

Row measure(Stage& stage, const Pattern& pattern, const Size& size, int rounds) {
  Row row{&pattern, size, {}};
  const auto score_of = [&](Contender contender) -> Score& {
    return row.scores.at(static_cast<std::size_t>(contender));
  };
  std::unique_ptr<Case> work;
  try {
    work = pattern.set_up(stage, size);
  } catch (const OutOfMemory& error) {
    for (Score& score : row.scores) score.skipped = error.what();
    return row;
  }

  std::vector<Entrant> entrants;
  Seconds round_length{};
  for (const Contender contender : contenders) {
    std::string& skipped = score_of(contender).skipped = stage.obstacle(contender);
    if (skipped.empty()) skipped = work->obstacle(contender);
    if (!skipped.empty()) continue;
    round_length += entrants.emplace_back(calibrate(stage, pattern, *work, contender)).turn;
  }
  if (round_length > case_length_per_round) {
    const auto affordable = static_cast<int>(rounds * (case_length_per_round / round_length));
    rounds = std::min(rounds, std::max(affordable, fewest_rounds));
  }

  for (int round = 0; round < rounds && !entrants.empty(); ++round) {
    for (Entrant& entrant : entrants) {
      const Seconds counted = take_turn(stage, pattern, *work, entrant);
      score_of(entrant.contender)
          .seconds.push_back(counted.count() / static_cast<double>(entrant.repeats) /
                             work->units());
    }
    std::rotate(entrants.begin(), entrants.begin() + 1, entrants.end());
  }
  for (Score& score : row.scores) std::ranges::sort(score.seconds);
  return row;
}

}  // namespace transom::bench
