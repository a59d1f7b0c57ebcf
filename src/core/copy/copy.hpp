#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/copy/kernels/kernels.hpp"

#include <transom/export.hpp>

namespace transom::detail {

/// Whether a byte that the plan writes may also be one that it reads.
[[nodiscard]] TRANSOM_EXPORT bool may_overlap(const CopyPlan& plan) noexcept;

/// Executes a plan whose two sides are addressable in this process. If they overlap, the result is
/// as if the whole source had been read first. A strided copy then allocates a temporary of its
/// size, and may throw OutOfMemory.
TRANSOM_EXPORT void copy(const CopyPlan& plan, const Kernels& with = kernels());

/// Like `copy`, for sides that are known not to overlap. It does not throw.
TRANSOM_EXPORT void copy_apart(const CopyPlan& plan);

/// Packs the source of `plan` into newly allocated memory.
[[nodiscard]] TRANSOM_EXPORT std::unique_ptr<std::byte[]> snapshot_source(
    const CopyPlan& plan, const Kernels& with = kernels());

}  // namespace transom::detail
