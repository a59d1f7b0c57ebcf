/// \file
/// Reads the JSON that docs/benchmark.md describes.
#pragma once

#include "tool/report/report.hpp"

#include <nlohmann/json_fwd.hpp>

namespace transom::report {

using Json = nlohmann::ordered_json;

inline constexpr const char* format_name = "transom-bench";
inline constexpr int format_version = 1;

/// Throws InvalidArgument, naming the file and the cause, unless `parse_report` accepts the file.
[[nodiscard]] Json load(const std::string& path);

[[nodiscard]] Report parse_report(const Json& document);

}  // namespace transom::report
