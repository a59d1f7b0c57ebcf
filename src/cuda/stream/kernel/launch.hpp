#pragma once

#include "core/copy/copy_plan.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <cuda_runtime_api.h>

#include <array>

namespace transom::detail::gpu {

/// Enqueues a plan as one kernel. `lists` holds each side's index list, from its first index on.
/// The device must be able to access both sides and both lists.
void launch_copy(const CopyPlan& plan, Operation operation,
                 const std::array<const std::byte*, 2>& lists, cudaStream_t stream);

/// Loads the kernels now. CUDA would do it at their first launch, and may wait for the device then.
void load_kernels();

}  // namespace transom::detail::gpu
