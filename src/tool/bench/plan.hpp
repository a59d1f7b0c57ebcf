#pragma once

#include "tool/bench/options.hpp"
#include "tool/bench/pattern.hpp"

#include <string>
#include <vector>

namespace transom::bench {

/// What a run measures.
struct Plan {
  std::vector<Pattern> patterns;  ///< Each with the sizes to run.
  bool footprint = false;

  [[nodiscard]] std::size_t cases() const noexcept;
};

/// Throws InvalidArgument if a filter is malformed, or leaves nothing.
[[nodiscard]] Plan make_plan(const Options& options);

/// A line for each pattern, for `--help`.
[[nodiscard]] std::string describe_patterns();

}  // namespace transom::bench
