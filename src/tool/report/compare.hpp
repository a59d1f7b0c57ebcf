#pragma once

#include "tool/report/report.hpp"

#include <ostream>

namespace transom::report {

/// Prints what differs between two runs.
void compare(std::ostream& out, const Report& before, const Report& after);

enum class Gate : std::uint8_t {
  passed,
  slower,   ///< Some figure is clearly slower by more than the limit.
  unproven  ///< None is, but some figure could not be checked, or the runs are not comparable.
};

/// Checks that no variant of Transom or MPI takes clearly more than `limit` times as long as
/// before, and prints those that stand in the way.
[[nodiscard]] Gate check_slowdown(std::ostream& out, const Report& before, const Report& after,
                                  double limit);

}  // namespace transom::report
