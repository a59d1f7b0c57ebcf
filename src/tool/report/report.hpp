/// \file
/// The results of any kind of run, in the form that the output formats and the verdicts use.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace transom::report {

enum class Family : std::uint8_t {
  transom,  ///< Transom on its default route.
  other_route,
  two_sided,
  one_sided,
  non_mpi,        ///< A baseline without MPI, such as memcpy.
  other_workload  ///< Transom on a different workload. It is shown, but not compared.
};

inline constexpr std::array<std::string_view, 6> family_names{
    "transom", "other_route", "two_sided", "one_sided", "baseline", "variant"};

[[nodiscard]] constexpr std::string_view name_of(Family family) {
  return family_names.at(static_cast<std::size_t>(family));
}

[[nodiscard]] constexpr bool is_mpi(Family family) {
  return family == Family::two_sided || family == Family::one_sided;
}

/// Statistics over the samples, in the unit of the series. All but `overlap` are above 0.
struct Statistics {
  double median;
  double better_quartile;
  double worse_quartile;
  double best;
  double worst;
  std::size_t samples;
  std::optional<double> p99;
  std::optional<double> overlap;
  std::size_t disturbed = 0;  ///< The samples in which a rank lost its core, kept or taken again.

  /// The interquartile range, as a share of the median.
  [[nodiscard]] double spread() const {
    return std::abs(worse_quartile - better_quartile) / median;
  }

  /// Whether most of the samples that were taken were disturbed.
  [[nodiscard]] bool is_disturbed() const { return disturbed > samples; }
};

/// Fewer samples show nothing of their spread.
inline constexpr std::size_t least_samples = 3;

/// Samples with a larger spread are taken again, and cannot show that two variants are level.
inline constexpr double widest_spread = 0.25;

struct Entry {
  std::string name;
  Family family;
  std::optional<Statistics> statistics;
  std::string skipped;  ///< The reason why there are no statistics.
};

struct Case {
  std::string label;
  std::string detail;
  std::size_t bytes;
  std::vector<Entry> entries;

  /// Returns null if the case has no such variant.
  [[nodiscard]] const Entry* find(std::string_view variant) const {
    const auto found = std::ranges::find(entries, variant, &Entry::name);
    return found != entries.end() ? &*found : nullptr;
  }
};

/// One pattern on one group of ranks.
struct Series {
  std::string pattern;
  std::string description;
  std::string unit;
  int ranks;  ///< This is 0 for a run without MPI.
  int nodes;
  std::vector<Case> cases;

  [[nodiscard]] bool is_rate() const { return unit == "GB/s"; }

  [[nodiscard]] bool has_group_of(const Series& other) const {
    return ranks == other.ranks && nodes == other.nodes;
  }

  /// Returns the first entry of each variant that has statistics.
  [[nodiscard]] std::vector<const Entry*> variants() const {
    std::vector<const Entry*> firsts;
    for (const Case& one : cases) {
      for (const Entry& entry : one.entries) {
        if (entry.statistics && std::ranges::count(firsts, entry.name, &Entry::name) == 0)
          firsts.push_back(&entry);
      }
    }
    std::ranges::stable_sort(firsts, {}, &Entry::family);
    return firsts;
  }

  /// Converts a value so that lower is better.
  [[nodiscard]] double cost(double value) const { return is_rate() ? 1 / value : value; }
};

using Facts = std::vector<std::pair<std::string, std::string>>;

/// Returns nothing for an unknown name.
[[nodiscard]] inline std::string value_in(const Facts& facts, std::string_view name) {
  const auto found = std::ranges::find(facts, name, &Facts::value_type::first);
  return found != facts.end() ? found->second : "";
}

struct Report {
  Facts environment;  ///< Names and values that describe the machine and the run.
  std::vector<Series> series;
  Facts settings{};                     ///< The variables and files that steer Transom and MPI.
  std::string partial{};                ///< Why the run lacks cases, if it does.
  std::vector<std::string> cautions{};  ///< Sentences on what has distorted the figures.
  std::string memory{};                 ///< The result of the pattern `memory`, in words.
};

}  // namespace transom::report
