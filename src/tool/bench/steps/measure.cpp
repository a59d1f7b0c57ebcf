#include "tool/bench/steps/measure.hpp"

#include "core/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/baselines.hpp"

#include <algorithm>
#include <climits>

namespace transom::bench {
namespace {

constexpr double turn_seconds = 0.004;
constexpr std::size_t fewest_steps = 3;
constexpr std::size_t most_steps = 4000;

double quantile_of(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return quantile(values, share);
}

/// One method's turns.
class Racer {
 public:
  Racer(Venue& venue, Workload& work, std::unique_ptr<Method> method, StepEntry& entry)
      : venue_(venue), work_(work), method_(std::move(method)), entry_(entry) {}

  /// Warms up, and finds how long a bare step takes.
  void calibrate() {
    take_turn(1, 0);
    const double guess = slowest_median(take_turn(fewest_steps, 0));
    bare_ = slowest_median(take_turn(steps_in(4 * guess), 0));
  }

  /// A turn of bare steps, and one with computation: as much as was asked for, or else as much as
  /// could just hide the step.
  void run_round(std::optional<double> asked, double seconds_per_amount) {
    const double wanted = asked.value_or(bare_);
    const auto amount = static_cast<std::size_t>(wanted / seconds_per_amount) + 1;
    const std::vector<double> bare = take_turn(steps_in(bare_), 0);
    const std::size_t steps = steps_in((asked ? 1 : 2) * (bare_ + wanted));
    const std::vector<double> both = take_turn(steps, amount);
    const double alone = slowest_median(
        time_steps(std::min<std::size_t>(steps / 3, 9), [&] { work_.compute(amount); }));

    const std::vector<double>& shown = asked ? both : bare;
    entry_.score.seconds.push_back(slowest_median(shown));
    samples_.insert(samples_.end(), shown.begin(), shown.end());
    const double moving = slowest_median(bare);
    overlaps_.push_back((moving + alone - slowest_median(both)) / std::min(moving, alone));
  }

  /// Freeing a method is collective, and may hang too.
  void conclude() {
    venue_.watchdog().blame(entry_.name);
    method_.reset();
    std::ranges::sort(entry_.score.seconds);
    entry_.p99 = venue_.main().most(quantile_of(samples_, 0.99));
    entry_.overlap = std::clamp(quantile_of(overlaps_, 0.5), 0.0, 1.0);
  }

 private:
  [[nodiscard]] static std::size_t steps_in(double seconds_each) {
    return static_cast<std::size_t>(
        std::clamp<double>(turn_seconds / seconds_each, fewest_steps, most_steps));
  }

  [[nodiscard]] double slowest_median(const std::vector<double>& seconds) const {
    return venue_.main().most(quantile_of(seconds, 0.5));
  }

  template <class Step>
  std::vector<double> time_steps(std::size_t count, Step step) {
    std::vector<double> seconds(count);
    auto before = std::chrono::steady_clock::now();
    for (double& one : seconds) {
      step();
      work_.settle();
      const auto after = std::chrono::steady_clock::now();
      one = Seconds(after - std::exchange(before, after)).count();
    }
    return seconds;
  }

  std::vector<double> take_turn(std::size_t steps, std::size_t amount) {
    static Word turns = 0;
    const Word seed = venue_.main().most(++turns) << 40U;
    std::vector<double> seconds;
    const bool is_rival =
        entry_.family == report::Family::two_sided || entry_.family == report::Family::one_sided;
    venue_.take_turn(entry_.name, is_rival, [&] {
      method_->prepare(seed);
      venue_.main().gather();
      seconds = time_steps(steps, [&] {
        method_->start();
        if (amount > 0) work_.compute(amount);
        method_->finish();
      });
      venue_.main().gather();
      Payload::expect(method_->is_right(seed, steps));
    });
    return seconds;
  }

  Venue& venue_;
  Workload& work_;
  std::unique_ptr<Method> method_;
  StepEntry& entry_;
  double bare_ = 0;
  std::vector<double> samples_;
  std::vector<double> overlaps_;
};

double seconds_per_amount(Workload& work) {
  constexpr std::size_t amount = 100'000;
  Seconds best = Seconds::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    best = std::min(best, timed([&] {
                      work.compute(amount);
                      work.settle();
                    }));
  }
  return best.count() / amount;
}

std::vector<Candidate> candidates(Venue& venue, Workload& work) {
  std::vector<Candidate> all;
  for (const Route route : venue.group().routes) {
    Stage* const stage = venue.stage(route);
    all.push_back(
        {std::string(to_string(route)),
         route == venue.group().route ? report::Family::transom : report::Family::other_route,
         [&work, stage] { return work.by_transom(*stage); }, venue.obstacle(route)});
  }
  std::ranges::move(packed_rivals(venue.main(), work), std::back_inserter(all));
  std::ranges::move(work.special_rivals(), std::back_inserter(all));
  return all;
}

std::string objection_to(report::Family family, const Options& options) {
  return family == report::Family::two_sided   ? options.objection_to("two-sided")
         : family == report::Family::one_sided ? options.objection_to("one-sided")
                                               : "";
}

void run_all(Venue& venue, Workload& work, std::vector<StepEntry>& entries) {
  const std::vector<Candidate> all = candidates(venue, work);
  std::vector<Racer> racers;
  entries.reserve(all.size());
  for (const Candidate& one : all) {
    StepEntry& entry = entries.emplace_back(StepEntry{one.name, one.family});
    entry.score.skipped =
        one.obstacle.empty() ? venue.options().objection_to(one.name) : one.obstacle;
    if (entry.score.skipped.empty())
      entry.score.skipped = objection_to(one.family, venue.options());
    if (!entry.score.skipped.empty()) continue;
    try {
      venue.watchdog().blame(one.name);
      racers.emplace_back(venue, work, one.make(), entry).calibrate();
    } catch (const OutOfMemory& error) {
      entry.score.skipped = detail::without_prefix(error.what());
    }
  }
  const double pace = seconds_per_amount(work);
  const auto& compute = venue.options().compute;
  const auto asked = compute ? std::optional(Seconds(*compute).count()) : std::nullopt;
  const bool is_slow = asked.value_or(0) > 5 * turn_seconds;
  const auto rounds =
      static_cast<std::size_t>(std::min(venue.options().rounds, is_slow ? 5 : INT_MAX));
  for (std::size_t turn = 0; turn < rounds * racers.size(); ++turn) {
    racers[(turn + turn / racers.size()) % racers.size()].run_round(asked, pace);
  }
  for (Racer& racer : racers) racer.conclude();
}

}  // namespace

StepRow race(Venue& venue, const StepPattern& pattern, const StepCase& size) {
  StepRow row{&pattern, size.label(venue.group().ranks), size.bytes, venue.group()};
  venue.begin(pattern.name, row.label.size);
  try {
    venue.require_room(size.bytes);
    const std::unique_ptr<Workload> work = size.set_up(venue.main());
    run_all(venue, *work, row.entries);
  } catch (const OutOfMemory& error) {
    row.entries = {{"Transom",
                    report::Family::transom,
                    {{}, std::string(detail::without_prefix(error.what()))}}};
  }
  venue.trim();
  return row;
}

}  // namespace transom::bench
