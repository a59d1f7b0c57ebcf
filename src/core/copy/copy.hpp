#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/copy/kernels/kernels.hpp"

#include <transom/export.hpp>

namespace transom::detail {

/// Whether a byte that the plan writes may also be one that it reads.
[[nodiscard]] TRANSOM_EXPORT bool may_overlap(const CopyPlan& plan) noexcept;

/// Carries out a plan whose ends this process can both address. If they overlap, the result is as
/// if the whole source had been read first; a strided copy then needs a temporary of its size, and
/// throws OutOfMemory without it.
TRANSOM_EXPORT void copy(const CopyPlan& plan, const Kernels& with = kernels());

/// The same for ends that are known not to overlap. It does not throw.
TRANSOM_EXPORT void copy_apart(const CopyPlan& plan);

/// The source of `plan`, packed into memory of its own.
[[nodiscard]] TRANSOM_EXPORT std::unique_ptr<std::byte[]> snapshot_source(
    const CopyPlan& plan, const Kernels& with = kernels());

}  // namespace transom::detail
