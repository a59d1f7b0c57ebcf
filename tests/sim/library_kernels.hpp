#pragma once

#include "sim/kernels.hpp"

namespace transom::sim {

/// What each thread does in one of the library's kernels, by the same source that nvcc compiles. It
/// copies the argument. Empty if there is no such kernel.
[[nodiscard]] std::function<void()> library_kernel(const void* kernel, const void* argument);

}  // namespace transom::sim
