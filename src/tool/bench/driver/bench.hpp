#pragma once

#include "tool/bench/driver/plan.hpp"

namespace transom::bench {

/// Starts MPI, runs the plan, and ends MPI. Returns the exit code.
[[nodiscard]] int run(const Plan& plan, const Options& options);

/// Measures and prints. Throws InvalidArgument if the options do not fit.
void run_local(const Options& options);

}  // namespace transom::bench
