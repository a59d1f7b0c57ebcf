#pragma once

#include "tool/bench/harness/rank_group.hpp"
#include "tool/bench/harness/results.hpp"
#include "tool/bench/harness/workload.hpp"

namespace transom::bench {

/// Collective. Gives each method turns at one case, in rotation. A step that leaves a wrong result
/// ends the job.
[[nodiscard]] StepRow measure_step(RankGroup& group, const StepPattern& pattern,
                                   const StepCase& size);

}  // namespace transom::bench
