// 16-byte vectors, which every 64-bit processor has: NEON on Arm, SSE2 on x86.
#include "core/copy/kernels/kernel_set.hpp"

namespace transom::detail {

constinit const Kernels portable_kernels = kernel_set<16>("portable");

}  // namespace transom::detail
