#pragma once

#include "tool/bench/results.hpp"
#include "tool/bench/steps/workload.hpp"
#include "tool/bench/venue.hpp"

namespace transom::bench {

/// Collective. Gives each method turns at one case, in rotation. A step that leaves a wrong result
/// ends the job.
[[nodiscard]] StepRow race(Venue& venue, const StepPattern& pattern, const StepCase& size);

}  // namespace transom::bench
