// Compiled with -mavx512f.
#include "core/copy/kernels/kernel_set.hpp"

namespace transom::detail {

constinit const Kernels avx512_kernels = kernel_set<64>("avx512");

}  // namespace transom::detail
