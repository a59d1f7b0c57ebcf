#include "core/text.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

constexpr Seconds sample_length{0.004};

/// A case whose turns are far longer than they should be gets fewer of them.
constexpr Seconds case_length_per_round{0.15};
constexpr int fewest_rounds = 5;

/// A contender, by one route if it is Transom.
struct VariantRun {
  RankGroup* group;
  std::string_view name;
  Case* work;
  Variant variant;
  Samples* samples;
  std::size_t repeats = 1;
  Seconds elapsed{};
};

Seconds take_sample(VariantRun& run) {
  Seconds counted{};
  run.group->take_sample(run.name, run.variant != Variant::transom, [&] {
    run.elapsed = timed([&] { counted = run.work->run(run.variant, run.repeats); });
  });
  return counted;
}

/// Warms the contender up, and finds how many repeats fill a turn.
void calibrate(VariantRun& run) {
  take_sample(run);
  take_sample(run);  // which faults in the other half of a pattern that alternates
  for (;; run.repeats *= 4) {
    take_sample(run);
    run.elapsed = Seconds(run.group->default_fixture().allreduce_max(run.elapsed.count()));
    if (run.elapsed > sample_length / 4) break;
  }
  const double scale = sample_length / run.elapsed;
  run.repeats =
      std::max<std::size_t>(1, static_cast<std::size_t>(static_cast<double>(run.repeats) * scale));
  run.elapsed = std::max(run.elapsed, sample_length);
}

void measure_runs(const Pattern& pattern, std::vector<VariantRun> runs, int rounds) {
  if (pattern.is_long) {
    rounds = std::max(rounds / 8, std::min(rounds, 3));
  } else {
    Seconds round_length{};
    for (VariantRun& run : runs) {
      calibrate(run);
      round_length += run.elapsed;
    }
    if (round_length > case_length_per_round) {
      const auto affordable = static_cast<int>(rounds * (case_length_per_round / round_length));
      rounds = std::min(rounds, std::max(affordable, fewest_rounds));
    }
  }
  for (int round = 0; round < rounds && !runs.empty(); ++round) {
    for (VariantRun& run : runs) {
      const double repeat = take_sample(run).count() / static_cast<double>(run.repeats);
      run.samples->seconds.push_back(repeat / run.work->units_per_repeat());
    }
    std::rotate(runs.begin(), runs.begin() + 1, runs.end());
  }
  for (VariantRun& run : runs) std::ranges::sort(run.samples->seconds);
}

/// A case on one stage, or why there is none.
struct Setup {
  Setup(RankGroup& in, Fixture& on, const Pattern& pattern, const Size& size)
      : group(in), fixture(on) {
    try {
      group.require_memory(size.bytes);
      work = pattern.set_up(fixture, size);
    } catch (const OutOfMemory& error) {
      failure = detail::without_prefix(error.what());
    }
  }

  void add_run(Variant variant, std::string_view name, Samples& samples,
               std::vector<VariantRun>& runs) const {
    samples.skipped = work ? fixture.skip_reason(variant) : failure;
    if (samples.skipped.empty()) samples.skipped = work->skip_reason(variant);
    if (samples.skipped.empty()) samples.skipped = group.options().skip_reason(name);
    if (samples.skipped.empty()) runs.push_back({&group, name, work.get(), variant, &samples});
  }

  RankGroup& group;
  Fixture& fixture;
  std::unique_ptr<Case> work;
  std::string failure;
};

}  // namespace

Row measure_case(RankGroup& group, const Pattern& pattern, const Size& size) {
  Row row{&pattern, size, group.info(), {}, {}};
  group.begin_case(pattern.name, label(size));
  std::vector<Setup> setups;
  std::vector<VariantRun> runs;
  setups.emplace_back(group, group.default_fixture(), pattern, size);
  for (const Variant variant : group.options().is_on_device() ? device_variants : host_variants) {
    const auto name = variant == Variant::transom ? to_string(row.group.route) : name_of(variant);
    setups[0].add_run(variant, name, row.by_variant.at(static_cast<std::size_t>(variant)), runs);
  }
  for (const Route route : row.group.routes) {
    Samples& samples = row.by_route.at(static_cast<std::size_t>(route));
    Fixture* const fixture = group.fixture(route);
    if (fixture != nullptr && fixture != &group.default_fixture() && pattern.every_route) {
      setups.emplace_back(group, *fixture, pattern, size)
          .add_run(Variant::transom, to_string(route), samples, runs);
    } else {
      samples.skipped = group.skip_reason(route).empty()
                            ? detail::concat(pattern.name, " runs by the default route alone")
                            : group.skip_reason(route);
    }
  }
  measure_runs(pattern, runs, group.options().rounds);
  row.by_route.at(static_cast<std::size_t>(row.group.route)) = row.of(Variant::transom);
  for (Setup& setup : setups) setup.work.reset();
  group.trim();
  return row;
}

}  // namespace transom::bench
