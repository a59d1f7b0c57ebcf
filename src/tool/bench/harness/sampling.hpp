/// \file
/// How every benchmark takes its samples.
#pragma once

#include "tool/report/report.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

namespace transom::bench {

using Seconds = std::chrono::duration<double>;

/// Cases that can be repeated choose their number of repeats to fill a sample of this length.
inline constexpr Seconds sample_length{0.004};

/// Returns the time that `repeats` calls of `work` take together.
template <class Work>
[[nodiscard]] Seconds timed(std::size_t repeats, Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < repeats; ++i) work();
  return std::chrono::steady_clock::now() - start;
}

template <class Work>
[[nodiscard]] Seconds timed(Work&& work) {
  return timed(1, work);
}

/// Interpolates linearly between the two nearest values. `fraction` is from 0 to 1.
[[nodiscard]] inline double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values.at(below), values.at(std::min(below + 1, values.size() - 1)),
                   position - static_cast<double>(below));
}

/// How the code that is timed was compiled.
struct Compilation {
  const char* compiler;
  bool is_optimized;
};
extern const Compilation timed_code;

/// Tells whether other programs have had this process's core since the meter was made.
class PreemptionMeter {
 public:
  /// Returns whether the process has been switched out against its will, and has not run for more
  /// than a tenth of the time. A tick of the system's own housekeeping is far shorter.
  [[nodiscard]] bool has_lost_core() const;

 private:
  struct Reading {
    [[nodiscard]] static Reading now();

    Seconds wall;
    Seconds running;
    long preemptions;
  };

  Reading start_ = Reading::now();
};

/// If several ranks take a sample together, it is the same on all of them.
struct Sample {
  Seconds time;
  bool is_disturbed;
};

/// The samples of one variant at one case.
struct Samples {
  std::vector<double> seconds;  ///< Per unit of the pattern. Empty if the variant was skipped.
  std::string skipped;          ///< The reason why it was skipped.
  std::size_t disturbed = 0;    ///< How many samples were disturbed, including those taken again.
  std::vector<std::size_t> attempts{};  ///< For each sample, how many were taken before it.

  [[nodiscard]] double median() const { return quantile(seconds, 0.5); }

  /// The interquartile range, as a share of the median.
  [[nodiscard]] double spread() const {
    return (quantile(seconds, 0.75) - quantile(seconds, 0.25)) / median();
  }

  /// Records the first reason that is not empty, and returns whether there was one.
  bool skip_for(std::initializer_list<std::string> reasons) {
    for (const std::string& reason : reasons) {
      if (skipped.empty()) skipped = reason;
    }
    return !skipped.empty();
  }
};

/// How many times as fast `own` is as `baseline`, if both ran.
[[nodiscard]] inline std::optional<double> speedup(const Samples& own, const Samples& baseline) {
  if (own.seconds.empty() || baseline.seconds.empty()) return std::nullopt;
  return baseline.median() / own.median();
}

/// Repeats `take` a few times while its Sample is disturbed, and returns the shortest time.
template <class Take>
[[nodiscard]] Seconds least_disturbed(Take take) {
  Seconds shortest = Seconds::max();
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Sample sample = take();
    shortest = std::min(shortest, sample.time);
    if (!sample.is_disturbed) break;
  }
  return shortest;
}

/// Takes `rounds` samples of each variant. The variants are interleaved, so that noise hits them
/// alike, and each round starts one variant later than the round before. A disturbed sample is
/// taken again, until its variant has had as many repeats as rounds. `taken` counts each variant's
/// attempts.
template <class Run>
[[nodiscard]] std::vector<Samples> sample_once(std::vector<Run>& runs, std::size_t rounds,
                                               std::vector<std::size_t>& taken) {
  std::vector<Samples> all(runs.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const std::size_t index = (round + i) % runs.size();
      Sample sample{};
      do {
        sample = runs[index].take_sample();
        ++taken[index];
      } while (sample.is_disturbed && all[index].disturbed++ < rounds);
      all[index].seconds.push_back(sample.time.count());
      all[index].attempts.push_back(taken[index] - 1);
    }
  }
  return all;
}

/// Samples variants that are warmed up. If most of a variant's samples were disturbed, or they are
/// widely spread, it samples all variants once more, and keeps the steadier series. Dropping single
/// outliers instead would hide real variation.
///
/// A `Run` has a `take_sample()` that returns a Sample, and the `samples` that are filled.
template <class Run>
void sample_interleaved(std::vector<Run>& runs, int rounds) {
  const auto count = static_cast<std::size_t>(rounds);
  const auto noise_of = [count](const std::vector<Samples>& all) {
    std::pair<bool, double> worst{};
    for (const Samples& one : all) worst = std::max(worst, {one.disturbed > count, one.spread()});
    return worst;
  };
  std::vector<std::size_t> taken(runs.size());
  std::vector<Samples> kept = sample_once(runs, count, taken);
  if (count >= report::least_samples && noise_of(kept) > std::pair(false, report::widest_spread)) {
    std::vector<Samples> again = sample_once(runs, count, taken);
    if (noise_of(again) < noise_of(kept)) kept = std::move(again);
  }
  for (std::size_t i = 0; i < runs.size(); ++i) runs[i].samples = std::move(kept[i]);
}

}  // namespace transom::bench
