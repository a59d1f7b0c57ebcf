#pragma once

#include "tool/report/report.hpp"

#include <ostream>
#include <string>

namespace transom::report {

/// Prints the answer in one sentence and one grid, and then what was measured on.
void print_summary(std::ostream& out, const Report& report, bool in_colour);

/// Prints every figure, and the verdict on each pattern.
void print_tables(std::ostream& out, const Report& report);

/// Returns a line for each variant at each case.
[[nodiscard]] std::string to_csv(const Report& report);

/// Returns one page, which needs no other file and no script.
[[nodiscard]] std::string to_html(const Report& report);

/// Plots the medians over the sizes, on logarithmic axes. Returns nothing for fewer than two sizes.
[[nodiscard]] std::string to_svg(const Series& series);

/// Escapes text for HTML and SVG.
[[nodiscard]] std::string escaped(std::string_view text);

}  // namespace transom::report
