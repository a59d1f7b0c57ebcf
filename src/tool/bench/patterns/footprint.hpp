#pragma once

#include "tool/bench/harness/results.hpp"

#include <mpi.h>

#include <string_view>

namespace transom::bench {

inline constexpr std::string_view footprint_name = "memory";
inline constexpr std::string_view footprint_description = "what an area holds, on one rank";

/// Collective.
[[nodiscard]] Footprint measure_footprint(MPI_Comm comm);

}  // namespace transom::bench
