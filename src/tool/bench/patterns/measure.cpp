#include "tool/bench/patterns/measure.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

constexpr Seconds turn_length{0.004};

/// A case whose turns are far longer than they should be gets fewer of them.
constexpr Seconds case_length_per_round{0.15};
constexpr int fewest_rounds = 5;

/// A contender, by one route if it is Transom.
struct Entrant {
  Venue* venue;
  std::string_view name;
  Case* work;
  Contender contender;
  Score* score;
  std::size_t repeats = 1;
  Seconds turn{};
};

Seconds take_turn(Entrant& entrant) {
  Seconds counted{};
  entrant.venue->take_turn(entrant.name, entrant.contender != Contender::transom, [&] {
    entrant.turn = timed([&] { counted = entrant.work->run(entrant.contender, entrant.repeats); });
  });
  return counted;
}

/// Warms the contender up, and finds how many repeats fill a turn.
void calibrate(Entrant& entrant) {
  take_turn(entrant);
  take_turn(entrant);  // which faults in the other half of a pattern that alternates
  for (;; entrant.repeats *= 4) {
    take_turn(entrant);
    entrant.turn = Seconds(entrant.venue->main().most(entrant.turn.count()));
    if (entrant.turn > turn_length / 4) break;
  }
  const double scale = turn_length / entrant.turn;
  entrant.repeats = std::max<std::size_t>(
      1, static_cast<std::size_t>(static_cast<double>(entrant.repeats) * scale));
  entrant.turn = std::max(entrant.turn, turn_length);
}

void rotate_through(const Pattern& pattern, std::vector<Entrant> entrants, int rounds) {
  if (pattern.once_a_turn) {
    rounds = std::max(rounds / 8, std::min(rounds, 3));
  } else {
    Seconds round_length{};
    for (Entrant& entrant : entrants) {
      calibrate(entrant);
      round_length += entrant.turn;
    }
    if (round_length > case_length_per_round) {
      const auto affordable = static_cast<int>(rounds * (case_length_per_round / round_length));
      rounds = std::min(rounds, std::max(affordable, fewest_rounds));
    }
  }
  for (int round = 0; round < rounds && !entrants.empty(); ++round) {
    for (Entrant& entrant : entrants) {
      const double repeat = take_turn(entrant).count() / static_cast<double>(entrant.repeats);
      entrant.score->seconds.push_back(repeat / entrant.work->units());
    }
    std::rotate(entrants.begin(), entrants.begin() + 1, entrants.end());
  }
  for (Entrant& entrant : entrants) std::ranges::sort(entrant.score->seconds);
}

/// A case on one stage, or why there is none.
struct Setup {
  Setup(Venue& in, Stage& on, const Pattern& pattern, const Size& size) : venue(in), stage(on) {
    try {
      venue.require_room(size.bytes);
      work = pattern.set_up(stage, size);
    } catch (const OutOfMemory& error) {
      failure = detail::without_prefix(error.what());
    }
  }

  void enter(Contender contender, std::string_view name, Score& score,
             std::vector<Entrant>& entrants) const {
    score.skipped = work ? stage.obstacle(contender) : failure;
    if (score.skipped.empty()) score.skipped = work->obstacle(contender);
    if (score.skipped.empty()) score.skipped = venue.options().objection_to(name);
    if (score.skipped.empty()) entrants.push_back({&venue, name, work.get(), contender, &score});
  }

  Venue& venue;
  Stage& stage;
  std::unique_ptr<Case> work;
  std::string failure;
};

}  // namespace

Row compete(Venue& venue, const Pattern& pattern, const Size& size) {
  Row row{&pattern, size, venue.group(), {}, {}};
  venue.begin(pattern.name, label(size));
  std::vector<Setup> setups;
  std::vector<Entrant> entrants;
  setups.emplace_back(venue, venue.main(), pattern, size);
  for (const Contender contender :
       venue.options().is_on_device() ? device_contenders : host_contenders) {
    const auto name =
        contender == Contender::transom ? to_string(row.group.route) : name_of(contender);
    setups[0].enter(contender, name, row.scores.at(static_cast<std::size_t>(contender)), entrants);
  }
  for (const Route route : row.group.routes) {
    Score& score = row.by_route.at(static_cast<std::size_t>(route));
    Stage* const stage = venue.stage(route);
    if (stage != nullptr && stage != &venue.main() && pattern.every_route) {
      setups.emplace_back(venue, *stage, pattern, size)
          .enter(Contender::transom, to_string(route), score, entrants);
    } else {
      score.skipped = venue.obstacle(route).empty()
                          ? detail::concat(pattern.name, " runs by the default route alone")
                          : venue.obstacle(route);
    }
  }
  rotate_through(pattern, entrants, venue.options().rounds);
  row.by_route.at(static_cast<std::size_t>(row.group.route)) = row.of(Contender::transom);
  for (Setup& setup : setups) setup.work.reset();
  venue.trim();
  return row;
}

}  // namespace transom::bench
