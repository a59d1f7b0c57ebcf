#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/copy/kernels/kernels.hpp"

#include <transom/export.hpp>

namespace transom::detail {

/// Combines the source of a plan into its destination, in the order of its loops, with plain loads
/// and stores. The sides must not overlap, but the destination may name an element twice.
TRANSOM_EXPORT void combine(const CopyPlan& plan, Operation operation,
                            const Kernels& with = kernels(), Cold cold = Cold::elements);

/// The same for `bytes` of adjacent elements.
inline void combine(std::byte* to, const std::byte* from, std::size_t bytes, Operation operation) {
  kernels().combine(to, from, {1, 0, 0}, bytes, operation);
}

}  // namespace transom::detail
