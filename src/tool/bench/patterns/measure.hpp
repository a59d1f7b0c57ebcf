#pragma once

#include "tool/bench/harness/rank_group.hpp"
#include "tool/bench/harness/results.hpp"

namespace transom::bench {

/// Collective. Gives each contender turns at one case, in rotation, so that a noisy moment hits
/// them alike. The scores are the first rank's. A transfer that arrives wrong ends the job.
[[nodiscard]] Row measure_case(RankGroup& group, const Pattern& pattern, const Size& size);

}  // namespace transom::bench
