#pragma once

#include "tool/bench/driver/plan.hpp"
#include "tool/bench/harness/options.hpp"

namespace transom::bench {

/// Starts MPI, runs the plan, and ends MPI. Returns the exit code.
[[nodiscard]] int run(const Plan& plan, const Options& options);

}  // namespace transom::bench
