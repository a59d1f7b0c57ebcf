#pragma once

#include "tool/report/report.hpp"

#include <ostream>
#include <string>

namespace transom::report {

/// Returns a line for each variant at each case.
[[nodiscard]] std::string to_csv(const Report& report);

/// Returns one page, which needs no other file and no script.
[[nodiscard]] std::string to_html(const Report& report);

/// Plots the medians over the sizes, on logarithmic axes. Returns nothing for fewer than two sizes.
[[nodiscard]] std::string to_svg(const Series& series);

/// Escapes text for HTML and SVG.
[[nodiscard]] std::string escaped(std::string_view text);

/// Prints what differs between two runs.
void compare(std::ostream& out, const Report& before, const Report& after);

}  // namespace transom::report
