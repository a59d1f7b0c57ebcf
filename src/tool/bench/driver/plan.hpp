#pragma once

#include "tool/bench/harness/workload.hpp"
#include "tool/bench/local/local_case.hpp"

#include <string>
#include <vector>

namespace transom::bench {

/// The patterns and sizes that a run measures.
struct Plan {
  std::vector<StepPattern> steps;
  std::vector<Pattern> patterns;  ///< Each holds only the sizes to run.
  bool footprint = false;

  /// Returns the number of cases that this many groups of ranks will run.
  [[nodiscard]] std::size_t cases(std::size_t pairs, std::size_t step_groups) const noexcept;
};

/// These throw InvalidArgument if a filter is malformed, or leaves nothing to run.
[[nodiscard]] Plan make_plan(const Options& options);
[[nodiscard]] std::vector<LocalPattern> make_local_plan(const Options& options);

/// Returns the halo cases that the options describe.
/// Throws InvalidArgument if the options are malformed, or contradict each other.
[[nodiscard]] StepPattern halo_step(const Options& options);
[[nodiscard]] StepPattern halo_in_area_step();

/// Throws InvalidArgument if `--split` is for another number of ranks.
void check_split(const Options& options, int ranks);

/// Returns a line for each pattern, for `--help`.
[[nodiscard]] std::string describe_patterns();

}  // namespace transom::bench
