/// \file
/// How the host fills messages and fields. A message holds field after field.
#pragma once

#include "mpi/plan/fields.hpp"
#include "mpi/plan/neighbour_exchange.hpp"
#include "mpi/plan/store_choice.hpp"

namespace transom::detail::plan {

/// Sets the sizes of each peer's messages.
void measure(const Fields& fields, std::span<MessageSizes> sizes) noexcept;

/// These move the fields' cells into or out of the message of each peer, whose pointer they
/// advance. `pack` writes each peer's message by the Stores for it.
void pack(const Fields& fields, std::span<std::byte*> messages, std::span<const Stores> stores);
void unpack(const Fields& fields, std::span<std::byte*> messages);

/// Moves the cells that stay on this rank. Wraps need the other ghosts to have arrived.
void transfer_local(const Fields& fields);

}  // namespace transom::detail::plan
