#pragma once

#include <array>
#include <chrono>
#include <string>

namespace transom::doctor {

inline const std::array<std::string, 4> thread_levels{"single", "funneled", "serialized",
                                                      "multiple"};

struct Options {
  /// The default is the lowest level that the `TRANSOM_*` settings allow.
  std::string thread_level;
  std::chrono::nanoseconds time_limit = std::chrono::minutes(1);
  std::string json;  ///< A file, or "-" for the standard output.
};

/// Starts MPI, checks the job, and ends MPI. Returns the exit code.
[[nodiscard]] int run(const Options& options);

}  // namespace transom::doctor
