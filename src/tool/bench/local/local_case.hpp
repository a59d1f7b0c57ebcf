/// \file
/// `transom bench --local`: contests within one process.
#pragma once

#include "tool/bench/harness/results.hpp"

#include <functional>
#include <string>
#include <vector>

namespace transom::bench {

struct Entry {
  std::string name;

  /// Takes a turn, checks its work, and returns the time for each of the pattern's units.
  std::function<Seconds()> take_sample;
  report::Family family = report::Family::non_mpi;  ///< Of a rival.
  Samples samples{};
};

/// One case of a pattern. Transom's entry is the first.
struct LocalCase {
  std::string label;
  std::function<std::vector<Entry>()> set_up;
  std::vector<Entry> entries{};
};

struct LocalPattern {
  std::string_view name;
  std::string_view description;
  Unit unit;
  std::vector<LocalCase> cases;
};

LocalPattern pool_pattern();
LocalPattern transpose_pattern();
LocalPattern box_pattern();

}  // namespace transom::bench
