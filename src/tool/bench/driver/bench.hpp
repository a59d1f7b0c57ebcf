#pragma once

#include "tool/bench/driver/plan.hpp"

namespace transom::bench {

/// Starts MPI, runs the plan, and ends MPI. Returns the exit code.
[[nodiscard]] int run(const Plan& plan, const Options& options);

/// Runs `transom bench --local`. Throws InvalidArgument if the options are wrong.
void run_local(const Options& options);

}  // namespace transom::bench
