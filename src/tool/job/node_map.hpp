/// \file
/// Finds the hosts and processors that the ranks run on.
#pragma once

#include "mpi/comm/team.hpp"

#include <string>
#include <vector>

namespace transom::tool {

struct Node {
  struct Rank {
    int number;
    std::string processors;  ///< The processors that it may run on, such as "0-3,8".
  };

  std::string host;
  std::vector<Rank> ranks;
  std::size_t processors = 0;  ///< How many processors the ranks may run on together.
};

/// Collective. On rank 0, returns the nodes in the order of their first ranks. Elsewhere, nothing.
[[nodiscard]] std::vector<Node> gather_node_map(const detail::Team& team);

/// Collective. Returns whether some node has more ranks than processors for them to run on.
[[nodiscard]] bool is_oversubscribed(const detail::Team& team);

}  // namespace transom::tool
