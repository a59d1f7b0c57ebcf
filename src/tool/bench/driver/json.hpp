/// \file
/// Converts results to the JSON format that docs/benchmark.md describes.
#pragma once

#include "tool/bench/harness/results.hpp"
#include "tool/bench/local/local_case.hpp"
#include "tool/report/document.hpp"

namespace transom::bench {

/// These return a document without cases, for a run without MPI and with it.
[[nodiscard]] report::Json begin_document(const Options& options);
[[nodiscard]] report::Json begin_document(const Options& options, const Environment& environment);

/// These return what one case adds to a document.
[[nodiscard]] report::Json to_json(const StepRow& row);
[[nodiscard]] report::Json to_json(const Row& row);
[[nodiscard]] report::Json to_json(const Footprint& footprint);
[[nodiscard]] report::Json to_json(const LocalPattern& pattern, const LocalCase& local_case);

}  // namespace transom::bench
