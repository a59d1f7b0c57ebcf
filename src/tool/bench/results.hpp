#pragma once

#include "tool/bench/pattern.hpp"

#include <transom/area/route.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace transom::bench {

/// One contender's turns at a case.
struct Score {
  std::vector<double> seconds;  ///< For each unit of the pattern, ascending; empty if skipped.
  std::string skipped;          ///< Why.

  [[nodiscard]] double median() const {
    return (seconds.at((seconds.size() - 1) / 2) + seconds.at(seconds.size() / 2)) / 2;
  }
};

inline constexpr std::array routes{Route::shared, Route::rma, Route::message};

struct Row {
  const Pattern* pattern;
  Size size;
  std::array<Score, contender_count> scores;  ///< Transom's is by the default route.
  std::array<Score, routes.size()> by_route;

  [[nodiscard]] const Score& of(Contender contender) const {
    return scores.at(static_cast<std::size_t>(contender));
  }
  [[nodiscard]] const Score& of(Route route) const {
    return by_route.at(static_cast<std::size_t>(route));
  }
};

/// One contender's speed over another's, if both ran.
[[nodiscard]] inline std::optional<double> speedup(const Score& own, const Score& rival) {
  if (own.seconds.empty() || rival.seconds.empty()) return std::nullopt;
  return rival.median() / own.median();
}

/// What an area costs in memory, on the first rank.
struct Footprint {
  std::size_t idle_bytes = 0;
  std::size_t live_buffers = 0;
  std::size_t windows = 0;  ///< With that many live buffers.
  std::size_t rounds = 0;
  std::ptrdiff_t resident_growth = 0;  ///< Over that many rounds of allocate and drop.
  std::string skipped;
};

struct DeviceSetting {
  std::string name;  ///< Of the first rank's GPU.
  bool is_shared;    ///< Whether the last rank has the same one.
  bool gates;
  bool device_pointers;
};

/// Where the figures were measured.
struct Setting {
  std::string mpi;
  std::string kernels;
  Route route = Route::shared;       ///< Between the first rank and the last.
  std::array<std::string, 2> hosts;  ///< Theirs.
  int ranks = 0;
  int rounds = 0;
  bool progress_thread = false;
  bool crowded = false;  ///< Whether some ranks share a core.
  std::optional<DeviceSetting> device{};

  [[nodiscard]] const Contenders& contenders() const {
    return device ? device_contenders : host_contenders;
  }
};

struct Results {
  Setting setting;
  std::vector<Row> rows;
  std::optional<Footprint> footprint;
};

[[nodiscard]] constexpr std::string_view name_of(Unit unit) {
  return unit == Unit::microseconds ? "us" : unit == Unit::nanoseconds ? "ns" : "GB/s";
}

[[nodiscard]] constexpr double in_unit(Unit unit, double seconds) {
  return unit == Unit::microseconds  ? seconds * 1e6
         : unit == Unit::nanoseconds ? seconds * 1e9
                                     : 1e-9 / seconds;
}

}  // namespace transom::bench
