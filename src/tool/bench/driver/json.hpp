/// \file
/// Converts results to the JSON format that docs/benchmark.md describes.
#pragma once

#include "tool/bench/harness/results.hpp"
#include "tool/bench/local/local_case.hpp"
#include "tool/report/document.hpp"

namespace transom::bench {

[[nodiscard]] report::Json to_json(const Results& results);
[[nodiscard]] report::Json to_json(const std::vector<LocalPattern>& patterns);

}  // namespace transom::bench
