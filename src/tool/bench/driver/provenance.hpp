/// \file
/// What a reader needs to know of a run in order to repeat it.
#pragma once

#include "tool/report/report.hpp"

#include <span>
#include <string>

namespace transom::bench {

/// The time in UTC, as "2027-01-31T12:00:00Z".
[[nodiscard]] std::string current_date();

/// The model of this host's processors.
[[nodiscard]] std::string processor_name();

/// Joins the arguments, quoted as a shell needs them.
[[nodiscard]] std::string command_line(std::span<char* const> arguments);

/// Returns the variables that steer Transom, MPI and the libraries below it, by name. If Open MPI
/// has been started, its parameter files follow.
[[nodiscard]] report::Facts current_settings();

}  // namespace transom::bench
