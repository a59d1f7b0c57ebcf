#pragma once

#include "tool/bench/harness/rank_group.hpp"

namespace transom::bench {

/// `sizes` holds the values of `--size`. If it is empty, the pattern has its default sizes.
[[nodiscard]] StepPattern transpose_step(const std::vector<std::size_t>& sizes);
[[nodiscard]] StepPattern updates_step(const std::vector<std::size_t>& sizes);
[[nodiscard]] StepPattern pencils_step(const std::vector<std::size_t>& sizes);
[[nodiscard]] std::vector<StepPattern> mesh_steps(const std::vector<std::size_t>& sizes);

/// Collective. Samples every method of one case. A step with a wrong result ends the job.
[[nodiscard]] StepRow measure_step(RankGroup& group, const StepPattern& pattern,
                                   const StepCase& size);

}  // namespace transom::bench
