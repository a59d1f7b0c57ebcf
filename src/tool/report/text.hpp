/// \file
/// Formats numbers and names, in the same way for every kind of output.
#pragma once

#include "tool/report/report.hpp"

#include <string>

namespace transom::report {

/// Prints three significant digits, without an exponent.
[[nodiscard]] std::string format_number(double value);

/// "1.4x", "23x" or "190x": the digits that a ratio keeps from one run to the next.
[[nodiscard]] std::string rough_ratio(double ratio);

/// "12%".
[[nodiscard]] std::string percent_text(double share);

/// Breaks text into lines of 80 columns where it can, each ending in a newline. The first begins
/// with `lead`, and the others with as many spaces.
[[nodiscard]] std::string wrapped(const std::string& text, const std::string& lead = {});

/// Replaces control characters, which a terminal would interpret, and cuts off what no reader wants
/// to see in every row.
[[nodiscard]] std::string printable(std::string text, std::size_t most_bytes = 2000);

/// Gives text a capital and a full stop.
[[nodiscard]] std::string as_sentence(std::string text);

/// "16 KiB", "16 KiB +8" with a skew, or "-" for no bytes.
[[nodiscard]] std::string size_text(std::size_t bytes, std::size_t skew);

/// "4 ranks on 2 nodes".
[[nodiscard]] std::string group_text(int ranks, int nodes);

/// "halo, 4 ranks on 2 nodes".
[[nodiscard]] std::string title_of(const Series& series);

/// "two-sided MPI", "one-sided MPI", or the name of any other baseline.
[[nodiscard]] std::string kind_of(const Entry& baseline);

/// "Transom shared*", or a baseline's own name.
[[nodiscard]] std::string title_of(const std::string& variant, Family family);

}  // namespace transom::report
