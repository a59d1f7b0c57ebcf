#pragma once

#include "tool/report/report.hpp"

#include <ostream>

namespace transom::report {

/// How many times as fast one is as the other.
[[nodiscard]] double speedup(const Series& series, const Statistics& one, const Statistics& other);

/// Whether that is 10% or more, over three turns or more, and the middle halves of their turns lie
/// apart.
[[nodiscard]] bool is_clearly_faster(const Series& series, const Statistics& one,
                                     const Statistics& other);

/// Who wins, from which size, and by how much, in a few sentences.
[[nodiscard]] std::string verdict(const Series& series);

void print_verdicts(std::ostream& out, const Report& report);

}  // namespace transom::report
