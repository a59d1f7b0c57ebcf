// Compiled with -mavx2.
#include "core/copy/kernels/kernel_set.hpp"

namespace transom::detail {

constinit const Kernels avx2_kernels = kernel_set<32>("avx2");

}  // namespace transom::detail
