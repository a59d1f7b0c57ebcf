#include "core/util/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/baselines.hpp"
#include "tool/bench/steps/steps.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

constexpr std::size_t fewest_steps = 3;
constexpr std::size_t most_steps = 4000;

/// Takes the samples of one method at one case.
class StepRun {
 public:
  StepRun(RankGroup& group, Workload& work, std::unique_ptr<Method> method, VariantResult& entry)
      : samples(entry.samples),
        group_(group),
        fixture_(group.default_fixture()),
        work_(work),
        method_(std::move(method)),
        entry_(entry) {}

  /// Warms the method up, and finds how long a step takes without computation.
  void calibrate() {
    run_steps(1, 0);
    const auto time_of = [&](std::size_t steps) {
      return least_disturbed([&] {
        const Steps taken = run_steps(steps, 0);
        return Sample{Seconds(slowest_median(taken.seconds)), taken.is_disturbed};
      });
    };
    step_seconds_ = time_of(steps_in(4 * time_of(fewest_steps).count())).count();
  }

  /// Times steps without computation and steps with it. The computation lasts as long as
  /// `--compute` says, or else as long as a step, which it could then just hide.
  Sample take_sample() {
    const auto& asked = group_.options().compute;
    const double wanted = asked ? Seconds(*asked).count() : step_seconds_;
    const auto amount = static_cast<std::size_t>(wanted / seconds_per_amount) + 1;
    const Steps comm_only = run_steps(steps_in(step_seconds_), 0);
    const std::size_t steps = steps_in((asked ? 1 : 2) * (step_seconds_ + wanted));
    const Steps overlapped = run_steps(steps, amount);
    const double compute_time = slowest_median(
        time_steps(std::min<std::size_t>(steps / 3, 9), [&] { work_.compute(amount); }));

    const Steps& reported = asked ? overlapped : comm_only;
    const Sample sample{Seconds(slowest_median(reported.seconds)), reported.is_disturbed};
    const double comm_time = slowest_median(comm_only.seconds);
    const double overlap = (comm_time + compute_time - slowest_median(overlapped.seconds)) /
                           std::min(comm_time, compute_time);
    details_.push_back({reported.seconds, overlap});
    return sample;
  }

  /// Destroying a method is collective and may hang, so the watchdog is told about it.
  void finish() {
    group_.watchdog().set_variant(entry_.name);
    method_.reset();
    std::vector<double> step_times;
    std::vector<double> overlaps;
    for (const std::size_t kept : samples.attempts) {
      const auto& [seconds, overlap] = details_.at(kept);
      step_times.insert(step_times.end(), seconds.begin(), seconds.end());
      overlaps.push_back(overlap);
    }
    entry_.p99 = fixture_.allreduce_max(quantile(step_times, 0.99));
    entry_.overlap = std::clamp(quantile(overlaps, 0.5), 0.0, 1.0);
  }

  Samples& samples;
  double seconds_per_amount = 0;  ///< The speed of Workload::compute.

 private:
  struct Steps {
    std::vector<double> seconds;
    bool is_disturbed;
  };

  struct Details {
    std::vector<double> step_times;
    double overlap;
  };

  [[nodiscard]] static std::size_t steps_in(double seconds_each) {
    return static_cast<std::size_t>(
        std::clamp<double>(sample_length.count() / seconds_each, fewest_steps, most_steps));
  }

  [[nodiscard]] double slowest_median(const std::vector<double>& seconds) const {
    return fixture_.allreduce_max(quantile(seconds, 0.5));
  }

  template <class Step>
  std::vector<double> time_steps(std::size_t count, Step step) {
    std::vector<double> seconds(count);
    auto before = std::chrono::steady_clock::now();
    for (double& one : seconds) {
      step();
      work_.synchronize();
      const auto after = std::chrono::steady_clock::now();
      one = Seconds(after - std::exchange(before, after)).count();
    }
    return seconds;
  }

  Steps run_steps(std::size_t steps, std::size_t amount) {
    static Word sample_count = 0;
    const Word seed = fixture_.allreduce_max(++sample_count) << 40U;
    std::vector<double> seconds;
    const bool is_baseline = is_mpi(entry_.family);
    const bool is_disturbed = group_.take_sample(entry_.name, is_baseline, [&] {
      method_->prepare(seed);
      fixture_.barrier();
      seconds = time_steps(steps, [&] {
        if (amount == 0) return method_->run();
        method_->start();
        work_.compute(amount);
        method_->finish();
      });
      fixture_.barrier();
      Payload::expect(method_->is_correct(seed, steps));
    });
    return {std::move(seconds), is_disturbed};
  }

  RankGroup& group_;
  Fixture& fixture_;
  Workload& work_;
  std::unique_ptr<Method> method_;
  VariantResult& entry_;
  double step_seconds_ = 0;
  std::vector<Details> details_;  // of every sample that was taken, whether kept or not
};

/// Returns the seconds that `work.compute` takes per unit of its amount.
double time_computation(Workload& work) {
  constexpr std::size_t amount = 100'000;
  const auto compute = [&] {
    work.compute(amount);
    work.synchronize();
  };
  Seconds best = Seconds::max();
  for (int attempt = 0; attempt < 5; ++attempt) best = std::min(best, timed(compute));
  return best.count() / amount;
}

std::vector<StepVariant> step_variants(RankGroup& group, Workload& work) {
  std::vector<StepVariant> all;
  if (!group.info().route) {
    all.push_back({std::string(group.info().default_name()), report::Family::transom,
                   [&] { return work.with_transom(group.default_fixture()); }});
  }
  for (const Route route : group.info().routes) {
    Fixture* const fixture = group.fixture(route);
    all.push_back(
        {std::string(to_string(route)),
         route == group.info().route ? report::Family::transom : report::Family::other_route,
         [&work, fixture] { return work.with_transom(*fixture); }, group.skip_reason(route)});
  }
  if (work.has_packed_baselines())
    std::ranges::move(packed_baselines(group.default_fixture(), work), std::back_inserter(all));
  std::ranges::move(work.extra_baselines(), std::back_inserter(all));
  return all;
}

void run_all(RankGroup& group, Workload& work, std::vector<VariantResult>& entries) {
  const Options& options = group.options();
  const std::vector<StepVariant> all = step_variants(group, work);
  std::vector<StepRun> runs;
  entries.reserve(all.size());
  for (const StepVariant& one : all) {
    VariantResult& entry = entries.emplace_back(VariantResult{one.name, one.family});
    const char* const family = one.family == report::Family::two_sided   ? "two-sided"
                               : one.family == report::Family::one_sided ? "one-sided"
                                                                         : "";
    if (entry.samples.skip_for(
            {one.skip_reason, options.skip_reason(one.name), options.skip_reason(family)}))
      continue;
    try {
      group.watchdog().set_variant(one.name);
      runs.emplace_back(group, work, one.make(), entry).calibrate();
    } catch (const OutOfMemory& error) {
      entry.samples.skipped = detail::without_prefix(error.what());
    } catch (const RouteUnavailable& error) {
      entry.samples.skipped = detail::without_prefix(error.what());
    }
  }
  const double speed = time_computation(work);
  for (StepRun& run : runs) run.seconds_per_amount = speed;
  const bool is_slow = options.compute && Seconds(*options.compute) > 5 * sample_length;
  sample_interleaved(runs, is_slow ? std::min(options.rounds, 5) : options.rounds);
  for (StepRun& run : runs) run.finish();
}

}  // namespace

StepRow measure_step(RankGroup& group, const StepPattern& pattern, const StepCase& size) {
  StepRow row{&pattern, size.label(group.info().ranks), size.bytes, group.info()};
  group.begin_case(pattern.name, row.label.size);
  try {
    group.require_memory(size.bytes);
    const std::unique_ptr<Workload> work = size.set_up(group.default_fixture());
    run_all(group, *work, row.entries);
  } catch (const OutOfMemory& error) {
    row.entries = {{"Transom", report::Family::transom}};
    row.entries[0].samples.skipped = detail::without_prefix(error.what());
  }
  group.trim();
  return row;
}

}  // namespace transom::bench
