#pragma once

#include "tool/report/report.hpp"

#include <ostream>

namespace transom::report {

/// Returns how many times as fast `one` is as `other`.
[[nodiscard]] double speedup(const Series& series, const Statistics& one, const Statistics& other);

/// Returns whether `one` is at least 10% faster, both have three samples or more, and their
/// interquartile ranges do not overlap.
[[nodiscard]] bool is_clearly_faster(const Series& series, const Statistics& one,
                                     const Statistics& other);

/// Says in a few sentences which variant wins, at which sizes, and by how much.
[[nodiscard]] std::string verdict(const Series& series);

void print_verdicts(std::ostream& out, const Report& report);

}  // namespace transom::report
