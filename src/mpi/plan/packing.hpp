/// \file
/// How the host fills messages and ghosts. A message holds field after field.
#pragma once

#include "mpi/plan/fields.hpp"

namespace transom::detail::halo {

/// Copies the fields' cells into or out of the message of each peer.
void transfer(const CommGraph& graph, Direction direction, const Fields& fields,
              std::span<std::byte* const> messages);

/// Carries out the graph's self-copies. The other ghosts must have arrived.
void wrap(const CommGraph& graph, const Fields& fields);

}  // namespace transom::detail::halo
