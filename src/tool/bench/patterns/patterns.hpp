#pragma once

#include "tool/bench/harness/payload.hpp"
#include "tool/bench/harness/rank_group.hpp"

namespace transom::bench {

Pattern permute_pattern();
Pattern permute_exposed_pattern();
Pattern ping_pong_pattern();
Pattern wavefront_pattern();
Pattern put_latency_pattern();
Pattern get_latency_pattern();
Pattern strided_pattern();
Pattern bandwidth_pattern();
Pattern copy_pattern();
Pattern rate_pattern();
Pattern rate_select_pattern();
Pattern face_pattern();
Pattern fetch_add_pattern();
Pattern compare_exchange_pattern();
Pattern accumulate_pattern();
Pattern accumulate_patch_pattern();
std::vector<Pattern> table_patterns();
Pattern mailbox_pattern();
Pattern all_reduce_pattern();
Pattern busy_pattern();
Pattern busy_put_pattern();
Pattern hand_over_pattern();
Pattern checked_pattern();
Pattern fence_pattern();
Pattern allocate_pattern();

/// Collective. Samples every variant of one case. A transfer that arrives wrong ends the job.
[[nodiscard]] Row measure_case(RankGroup& group, const Pattern& pattern, const Size& size);

inline constexpr std::string_view footprint_name = "memory";
inline constexpr std::string_view footprint_description = "what an area holds, on one rank";

/// Collective.
[[nodiscard]] Footprint measure_footprint(MPI_Comm comm);

}  // namespace transom::bench
