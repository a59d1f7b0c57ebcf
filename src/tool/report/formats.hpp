#pragma once

#include "tool/report/report.hpp"

#include <ostream>
#include <string>

namespace transom::report {

/// A line for each contender at each case.
[[nodiscard]] std::string to_csv(const Report& report);

/// One page that needs no other file, and no script.
[[nodiscard]] std::string to_html(const Report& report);

/// The medians of a series over its sizes, on logarithmic axes. Empty unless it has two or more.
[[nodiscard]] std::string to_svg(const Series& series);

/// Text as it may stand in HTML or SVG.
[[nodiscard]] std::string escaped(std::string_view text);

/// Prints what differs between two runs.
void compare(std::ostream& out, const Report& before, const Report& after);

}  // namespace transom::report
