/// \file
/// Atomics on memory that this process has mapped.
#pragma once

#include "core/copy/copy_plan.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <cstdint>

namespace transom::detail {

/// Combines the plan's source into its destination. They must not overlap.
void accumulate_by_processor(const CopyPlan& plan, Operation operation);
void accumulate_by_processor(std::uintptr_t element, const std::byte* operand, Operation operation);

/// Sequentially consistent, so that it can build a lock around puts and gets.
[[nodiscard]] std::uint64_t update_by_processor(std::uintptr_t element, const AtomicOp& how);

}  // namespace transom::detail
