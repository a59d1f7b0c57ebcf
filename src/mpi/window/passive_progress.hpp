#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/sync/checked_collectives.hpp"

#include <transom/export.hpp>

#include <cstdint>

namespace transom::detail {

enum WindowTag : int { passive_progress_tag = sync_tags_end, window_tags_end };

/// Tests set this, to take the paths of a network that they do not have.
TRANSOM_EXPORT inline bool assumes_passive_progress = false;

/// Collective, for a team that spans nodes. Finds out whether a put arrives while its target makes
/// no MPI call, as it does on an RDMA network. If not, that takes 2 ms. `first_word` is at offset 0
/// of this rank's part of `win`, and is 0 before and after.
[[nodiscard]] bool has_passive_progress(const Team& team, MPI_Win win, std::uint64_t& first_word);

}  // namespace transom::detail
