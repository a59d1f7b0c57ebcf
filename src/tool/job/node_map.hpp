/// \file
/// Where the ranks run.
#pragma once

#include "mpi/team.hpp"

#include <string>
#include <vector>

namespace transom::tool {

struct Node {
  struct Rank {
    int number;
    std::string processors;  ///< That it may run on, as in "0-3,8".
  };

  std::string host;
  std::vector<Rank> ranks;
  std::size_t processors = 0;  ///< That any of them may run on.
};

/// Collective. The nodes in the order of their first ranks, on rank 0; nothing on the others.
[[nodiscard]] std::vector<Node> gather_node_map(const detail::Team& team);

/// Collective. Whether the ranks of some node may run on fewer processors than there are ranks.
[[nodiscard]] bool is_oversubscribed(const detail::Team& team);

}  // namespace transom::tool
