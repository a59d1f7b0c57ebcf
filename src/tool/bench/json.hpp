#pragma once

#include "tool/bench/local/contest.hpp"
#include "tool/bench/results.hpp"

#include <string>

namespace transom::bench {

/// Throws InvalidArgument, saying why, unless `path` can be written. Changes no file.
void check_writable(const std::string& path);

/// Writes the format that docs/benchmark.md describes. A file that is already there is replaced
/// only by a complete one. Throws Error.
void write_json(const Results& results, const std::string& path);
void write_json(const std::vector<LocalPattern>& patterns, const std::string& path);

}  // namespace transom::bench
