/// \file
/// Decides who wins a case. Every output takes its claims from here.
#pragma once

#include "tool/report/report.hpp"

namespace transom::report {

/// How many times as fast a variant must be for a win.
inline constexpr double least_win = 1.1;

/// Returns how many times as fast `one` is as `other`.
[[nodiscard]] double speedup(const Series& series, const Statistics& one, const Statistics& other);

/// Returns whether there are at least three samples, most of them undisturbed.
[[nodiscard]] bool is_reliable(const Statistics& statistics);

/// Returns whether most samples of Transom or of some baseline were disturbed. A slow baseline
/// counts too, because it might otherwise have been the fastest.
[[nodiscard]] bool is_disturbed(const Case& one);

/// Returns whether both are reliable, `one` is at least `factor` times as fast, and their
/// interquartile ranges do not overlap.
[[nodiscard]] bool is_clearly_faster(const Series& series, const Statistics& one,
                                     const Statistics& other, double factor = least_win);

enum class Outcome : std::uint8_t {
  transom,    ///< Transom wins, on its default route.
  two_sided,  ///< Two-sided MPI wins.
  one_sided,  ///< Plain one-sided MPI wins.
  other,      ///< A baseline of a run without MPI wins.
  level,
  noisy,
  too_few_samples,
  uncompared,
  floor  ///< There is no baseline but a floor, which is no alternative to Transom.
};

struct Verdict {
  Outcome outcome;

  /// What Transom was compared with: the fastest baseline that wins, or else the fastest. A
  /// one-sided one gives way to a two-sided one that wins too, and is not clearly slower.
  const Entry* baseline = nullptr;

  /// The winner's speed divided by the loser's, or Transom's by the floor's. Otherwise it is 0.
  double ratio = 0;

  /// A route that clearly beats both the default and the baseline, if there is one.
  const Entry* better_route = nullptr;
};

[[nodiscard]] Verdict judge(const Series& series, const Case& one);

/// Says in a few sentences which variant wins, at which sizes, and by how much.
[[nodiscard]] std::string verdict(const Series& series);

}  // namespace transom::report
