/// \file
/// The results of a run, whatever their kind, as every format and verdict sees them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace transom::report {

enum class Family : std::uint8_t {
  transom,  ///< By the route that a program gets.
  other_route,
  two_sided,
  one_sided,
  non_mpi,        ///< Not MPI at all.
  other_workload  ///< Transom at other work. It is shown, but is no rival.
};

inline constexpr std::array<std::string_view, 6> family_names{
    "transom", "other_route", "two_sided", "one_sided", "baseline", "variant"};

[[nodiscard]] constexpr std::string_view name_of(Family family) {
  return family_names.at(static_cast<std::size_t>(family));
}

/// Over the turns, in the unit of its series. All are above 0.
struct Statistics {
  double median;
  double better_quartile;
  double worse_quartile;
  double best;
  double worst;
  std::size_t samples;
  std::optional<double> p99;
  std::optional<double> overlap;
};

struct Entry {
  std::string name;
  Family family;
  std::optional<Statistics> statistics;
  std::string skipped;  ///< Why there are none.
};

struct Case {
  std::string label;
  std::string detail;
  std::size_t bytes;
  std::vector<Entry> entries;

  /// Null if there is no such.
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
  int ranks;  ///< 0 without MPI.
  int nodes;
  std::vector<Case> cases;

  [[nodiscard]] bool is_rate() const { return unit == "GB/s"; }

  /// The first entry of each that has figures.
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

  /// A figure as a time, of whatever scale.
  [[nodiscard]] double cost(double value) const { return is_rate() ? 1 / value : value; }
};

struct Report {
  /// Where it was measured: a name and a text for each.
  std::vector<std::pair<std::string, std::string>> environment;
  std::vector<Series> series;
  std::string hang;

  /// Empty if there is no such.
  [[nodiscard]] std::string environment_value(std::string_view name) const {
    for (const auto& [key, text] : environment) {
      if (key == name) return text;
    }
    return {};
  }
};

}  // namespace transom::report
