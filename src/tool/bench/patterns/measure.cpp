#include "core/util/text.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

/// A case whose rounds take longer than this runs fewer of them.
constexpr Seconds case_length_per_round{0.15};
constexpr int fewest_rounds = 5;

/// One variant at one case. Transom has one of these for each route.
struct VariantRun {
  /// Returns the first rank's time per unit of the pattern.
  Sample take_sample() {
    Seconds counted{};
    const bool is_disturbed = group.take_sample(
        name, is_baseline, [&] { elapsed = timed([&] { counted = work.run(variant, repeats); }); });
    const Fixture& ranks = group.default_fixture();
    counted = Seconds(ranks.allreduce_max(ranks.is_first() ? counted.count() : 0.0));
    return {counted / static_cast<double>(repeats) / work.units_per_repeat(),
            is_disturbed && !work.shares_cores()};
  }

  /// Warms the variant up, and finds how many repeats fill a sample.
  void calibrate() {
    take_sample();
    take_sample();  // A double-buffered pattern faults in its second half here.
    for (;; repeats *= 4) {
      elapsed = least_disturbed([&] {
        const bool is_disturbed = take_sample().is_disturbed;
        return Sample{Seconds(group.default_fixture().allreduce_max(elapsed.count())),
                      is_disturbed};
      });
      if (elapsed > sample_length / 4) break;
    }
    const double scaled = static_cast<double>(repeats) * (sample_length / elapsed);
    repeats = std::max<std::size_t>(1, static_cast<std::size_t>(scaled));
    elapsed = std::max(elapsed, sample_length);
  }

  RankGroup& group;
  std::string_view name;
  Case& work;
  Variant variant;
  bool is_baseline;  ///< Whether it does without Transom.
  Samples& samples;
  std::size_t repeats = 1;
  Seconds elapsed{};  ///< The length of the last sample, including its untimed parts.
};

/// Calibrates the variants, and returns how many of the requested rounds to run.
int calibrate(const Pattern& pattern, std::vector<VariantRun>& runs, int rounds) {
  if (pattern.is_long) return std::max(rounds / 8, std::min(rounds, 3));
  Seconds round_length{};
  for (VariantRun& run : runs) {
    run.calibrate();
    round_length += run.elapsed;
  }
  if (round_length <= case_length_per_round) return rounds;
  const auto affordable = static_cast<int>(rounds * (case_length_per_round / round_length));
  return std::min(rounds, std::max(affordable, fewest_rounds));
}

/// A case that is set up on one fixture, or the reason why that failed.
struct Setup {
  Setup(RankGroup& in, Fixture& on, const Pattern& pattern, const Size& size)
      : group(in), fixture(on), floor(pattern.floor) {
    try {
      group.require_memory(size.bytes * pattern.spread);
      work = pattern.set_up(fixture, size);
    } catch (const OutOfMemory& error) {
      failure = detail::without_prefix(error.what());
    }
  }

  /// The variant whose means it uses, and whose reasons to be skipped it shares.
  [[nodiscard]] Variant kind_of(Variant variant) const {
    if (variant == Variant::extra) return Variant::two_sided;
    if (variant != Variant::lower_bound) return variant;
    if (floor == Floor::transom) return Variant::transom;
    return floor == Floor::stores || fixture.is_one_node() ? variant : Variant::two_sided;
  }

  void add_run(Variant variant, std::string_view name, Samples& samples,
               std::vector<VariantRun>& runs) const {
    const Variant kind = kind_of(variant);
    const Options& options = group.options();
    if (!work) {
      samples.skipped = failure;
    } else if (!samples.skip_for({fixture.skip_reason(kind), work->skip_reason(variant),
                                  options.skip_reason(name), options.skip_reason(name_of(kind))})) {
      runs.push_back({group, name, *work, variant, kind != Variant::transom, samples});
    }
  }

  RankGroup& group;
  Fixture& fixture;
  Floor floor;
  std::unique_ptr<Case> work;
  std::string failure;
};

}  // namespace

Row measure_case(RankGroup& group, const Pattern& pattern, const Size& size) {
  const Variants& variants = group.options().is_on_device() ? device_variants : host_variants;
  Row row{&pattern, size, group.info(), variants, {}, {}};
  group.begin_case(pattern.name, size.label());
  std::vector<Setup> setups;
  std::vector<VariantRun> runs;
  setups.emplace_back(group, group.default_fixture(), pattern, size);
  const auto add_variant = [&](Variant variant) {
    Samples& samples = row.by_variant.at(static_cast<std::size_t>(variant));
    setups[0].add_run(variant, row.name_of(variant), samples, runs);
  };
  std::ranges::for_each(variants, add_variant);
  if (!pattern.extra.empty()) add_variant(Variant::extra);
  for (const Route route : row.group.routes) {
    Samples& samples = row.by_route.at(static_cast<std::size_t>(route));
    Fixture* const fixture = group.fixture(route);
    if (fixture != nullptr && fixture != &group.default_fixture() && pattern.every_route) {
      setups.emplace_back(group, *fixture, pattern, size)
          .add_run(Variant::transom, to_string(route), samples, runs);
    } else {
      samples.skip_for({group.skip_reason(route),
                        detail::concat(pattern.name, " runs by the default route alone")});
    }
  }
  sample_interleaved(runs, calibrate(pattern, runs, group.options().rounds));
  if (row.group.route)
    row.by_route.at(static_cast<std::size_t>(*row.group.route)) = row.of(Variant::transom);
  for (Setup& setup : setups) setup.work.reset();
  group.trim();
  return row;
}

}  // namespace transom::bench
