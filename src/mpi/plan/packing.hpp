/// \file
/// How the host fills messages and ghosts. A message holds field after field.
#pragma once

#include "mpi/plan/fields.hpp"

namespace transom::detail::halo {

/// Copies the fields' cells into or out of the message of each link.
void transfer(const CommGraph& graph, Direction direction, const Fields& fields,
              std::span<std::byte* const> messages);

void wrap(const CommGraph& graph, const Fields& fields);

}  // namespace transom::detail::halo
