/// \file
/// What a Halo or a Redistribution builds from its arguments, and a plan then runs.
#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/plan/calls.hpp"
#include "mpi/plan/comm_graph.hpp"

#include <transom/export.hpp>
#include <transom/layout/mesh.hpp>

#include <optional>
#include <vector>

namespace transom::detail::plan {

/// Where the cells travel. On a device, a rank's own cells travel like any others, as copying them
/// apart would take more kernel launches.
enum class MemorySpace : bool { host, device };

[[nodiscard]] inline std::optional<int> local_rank(const Team& team, MemorySpace space) noexcept {
  return space == MemorySpace::host ? std::optional(team.rank()) : std::nullopt;
}

struct PlanKind {
  const char* noun;
  CallName run;
  bool is_halo;  ///< Whether roots and leaves are in the same array, and it can run in reverse.
  const char* if_longer = "";  ///< Advice for a field that has too many cells.
};

inline constexpr PlanKind halo_kind{"halo", calls::halo_exchange, true};
inline constexpr PlanKind mesh_halo_kind{"halo", calls::halo_exchange, true,
                                         ". If other cells follow, set Mesh::cells"};
inline constexpr PlanKind redistribution_kind{"redistribution", calls::redistribution_run, false};

struct Pattern {
  PlanKind kind;

  /// One for all fields, or one for each. All have the same peers.
  std::vector<CommGraph> graphs;

  /// The same without wraps, which cannot run in reverse. It is empty if there are none.
  std::vector<CommGraph> unwrapped{};
};

/// These are collective, and throw InvalidArgument on every rank if the input is wrong on any.
[[nodiscard]] TRANSOM_EXPORT Pattern make_pattern(const Team& team,
                                                  const std::vector<GridDescriptor>& grids,
                                                  MemorySpace space);
[[nodiscard]] TRANSOM_EXPORT Pattern make_pattern(const Team& team, const Mesh& mesh,
                                                  MemorySpace space);
[[nodiscard]] TRANSOM_EXPORT Pattern make_pattern(const Team& team, const BoxPair& boxes,
                                                  MemorySpace space);

}  // namespace transom::detail::plan
