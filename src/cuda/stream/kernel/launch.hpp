#pragma once

#include "core/copy/copy_plan.hpp"

#include <cuda_runtime_api.h>

#include <array>

namespace transom::detail::gpu {

/// Enqueues a plan as one kernel. The device must be able to reach both ends, and the copies of
/// their index lists that `lists` names, from each end's first index on.
void launch_copy(const CopyPlan& plan, const std::array<const std::byte*, 2>& lists,
                 cudaStream_t stream);

/// CUDA loads a kernel when it is first launched, and may then wait for the whole device.
void load_kernels();

}  // namespace transom::detail::gpu
