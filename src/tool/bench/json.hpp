/// \file
/// Results in the format that docs/benchmark.md describes.
#pragma once

#include "tool/bench/local/contest.hpp"
#include "tool/bench/results.hpp"
#include "tool/report/document.hpp"

namespace transom::bench {

[[nodiscard]] report::Json to_json(const Results& results);
[[nodiscard]] report::Json to_json(const std::vector<LocalPattern>& patterns);

}  // namespace transom::bench
