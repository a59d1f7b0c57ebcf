#pragma once

#include "tool/bench/harness/rank_group.hpp"

namespace transom::bench {

/// `sizes` are those of `--size`, if any.
[[nodiscard]] StepPattern transpose_step(const std::vector<std::size_t>& sizes);
[[nodiscard]] StepPattern updates_step(const std::vector<std::size_t>& sizes);

/// Collective. Gives each method turns at one case, in rotation. A step that leaves a wrong result
/// ends the job.
[[nodiscard]] StepRow measure_step(RankGroup& group, const StepPattern& pattern,
                                   const StepCase& size);

}  // namespace transom::bench
