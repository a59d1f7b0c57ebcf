/// \file
/// Formats numbers and names, in the same way for every kind of output.
#pragma once

#include "tool/report/report.hpp"

#include <string>

namespace transom::report {

/// Prints three significant digits, without an exponent.
[[nodiscard]] std::string format_number(double value);

/// "16 KiB", "16 KiB +8" with a skew, or "-" for no bytes.
[[nodiscard]] std::string size_text(std::size_t bytes, std::size_t skew);

/// "4 ranks on 2 nodes".
[[nodiscard]] std::string group_text(int ranks, int nodes);

/// "halo, 4 ranks on 2 nodes".
[[nodiscard]] std::string title_of(const Series& series);

/// "Transom shared*", or a baseline's own name.
[[nodiscard]] std::string title_of(const std::string& variant, Family family);

}  // namespace transom::report
