#pragma once

#include "tool/bench/results.hpp"
#include "tool/bench/stage.hpp"

namespace transom::bench {

/// Collective over the stage. Gives each contender `rounds` turns at one case, in rotation, so that
/// a noisy moment hits them alike. The scores are the first rank's. A transfer that arrives wrong
/// ends the job.
[[nodiscard]] Row measure(Stage& stage, const Pattern& pattern, const Size& size, int rounds);

}  // namespace transom::bench
