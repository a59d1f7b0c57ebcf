/// \file
/// `transom bench --local`: cases that run in one process, without MPI.
#pragma once

#include "tool/bench/harness/pattern.hpp"

#include <functional>
#include <string>
#include <vector>

namespace transom::bench {

struct LocalVariant {
  std::string name;

  /// Does the work once, checks its result, and returns the time per unit of the pattern.
  std::function<Seconds()> work;
  report::Family family = report::Family::non_mpi;  ///< Ignored for Transom's own variant.
  Samples samples{};

  [[nodiscard]] Sample take_sample() const {
    const PreemptionMeter meter;
    const Seconds time = work();
    return {time, meter.has_lost_core()};
  }
};

/// One case of a local pattern. The first variant is Transom.
struct LocalCase {
  std::string label;
  std::function<std::vector<LocalVariant>()> set_up;
  std::vector<LocalVariant> entries{};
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
