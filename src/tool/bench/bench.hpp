#pragma once

#include "tool/bench/options.hpp"
#include "tool/bench/plan.hpp"

namespace transom::bench {

/// Starts MPI, runs the plan, and ends MPI. Returns the exit code.
[[nodiscard]] int run(const Plan& plan, const Options& options);

}  // namespace transom::bench
