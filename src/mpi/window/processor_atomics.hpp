/// \file
/// Atomics on memory that this process has mapped.
///
/// Each holds the `lock` of the memory's owner, so that many elements can be combined by plain
/// vector instructions. Without a lock, which must then be so for all ranks, each element takes an
/// atomic instruction.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/sync/rank_lock.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <cstdint>

namespace transom::detail {

/// Combines the plan's source into its destination. They must not overlap.
void accumulate_by_processor(const CopyPlan& plan, Operation operation, RankLock* lock);
void accumulate_by_processor(std::uintptr_t to, std::span<const std::byte> from,
                             Operation operation, RankLock* lock);

/// Sequentially consistent, so that it can build a lock around puts and gets.
[[nodiscard]] std::uint64_t update_by_processor(std::uintptr_t element, const AtomicOp& how,
                                                RankLock* lock);

}  // namespace transom::detail
