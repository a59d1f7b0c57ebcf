/// \file
/// From the flags to the halos that are measured.
#pragma once

#include "tool/bench/harness/options.hpp"
#include "tool/bench/harness/workload.hpp"

namespace transom::bench {

/// Throws InvalidArgument if the flags are malformed, or do not fit each other.
[[nodiscard]] StepPattern halo_step(const Options& options);

/// Throws InvalidArgument if `--split` is for another number of ranks.
void check_split(const Options& options, int ranks);

}  // namespace transom::bench
