/// \file
/// Reads the JSON that docs/benchmark.md describes.
#pragma once

#include "tool/report/report.hpp"

#include <nlohmann/json_fwd.hpp>

namespace transom::report {

using Json = nlohmann::ordered_json;

inline constexpr const char* format_name = "transom-bench";
inline constexpr int format_version = 1;

/// A default run has about 100 cases on one node, and 200 on several.
inline constexpr std::size_t most_cases = 10'000;

/// Throws InvalidArgument, naming the file and the cause, unless the file holds a report that is
/// within the limits of docs/benchmark.md.
[[nodiscard]] Report load(const std::string& path);

/// Throws InvalidArgument, or one of the JSON library's exceptions.
[[nodiscard]] Report parse_report(const Json& document);

}  // namespace transom::report
