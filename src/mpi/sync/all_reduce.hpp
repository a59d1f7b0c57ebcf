#pragma once

#include "mpi/sync/checked_collectives.hpp"

#include <transom/dma/detail/transfer.hpp>

namespace transom::detail {

/// Collective. Combines `elements` over all ranks, in place, in an order that depends only on where
/// the ranks are. If their types, counts or operations differ, all throw InvalidArgument, and
/// nothing has changed. If `operation` does not apply to the type, it only compares those.
void all_reduce(const Team& team, CheckedCollectives& collectives, std::span<std::byte> elements,
                std::size_t element_size, Operation operation);

}  // namespace transom::detail
