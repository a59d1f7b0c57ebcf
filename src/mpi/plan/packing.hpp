/// \file
/// How the host fills messages and fields. A message holds field after field.
#pragma once

#include "mpi/plan/fields.hpp"
#include "mpi/plan/neighbour_exchange.hpp"

namespace transom::detail::plan {

/// Sets the sizes of each peer's messages.
void measure(const Fields& fields, std::span<MessageSizes> sizes) noexcept;

/// Moves the fields' cells into or out of the message of each peer, whose pointer it advances.
void transfer(Direction direction, const Fields& fields, std::span<std::byte*> messages);

/// Moves the cells that stay on this rank. Wraps need the other ghosts to have arrived.
void transfer_local(const Fields& fields);

}  // namespace transom::detail::plan
