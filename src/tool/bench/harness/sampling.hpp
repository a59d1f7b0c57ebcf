/// \file
/// How every benchmark takes its samples.
#pragma once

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

/// The samples of one variant at one case.
struct Samples {
  std::vector<double> seconds;  ///< Per unit of the pattern. Empty if the variant was skipped.
  std::string skipped;          ///< The reason why it was skipped.

  [[nodiscard]] double median() const { return quantile(seconds, 0.5); }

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

/// Takes `rounds` samples of each variant, which must be warmed up. The variants are interleaved,
/// so that noise hits them alike, and each round starts one variant later than the round before.
/// A `Run` has a `take_sample()` that returns Seconds, and the `samples` that they are added to.
template <class Run>
void sample_interleaved(std::vector<Run>& runs, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      Run& run = runs[(static_cast<std::size_t>(round) + i) % runs.size()];
      run.samples.seconds.push_back(run.take_sample().count());
    }
  }
}

}  // namespace transom::bench
