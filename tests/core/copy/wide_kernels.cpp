// The AVX-512 kernels' source at its own width, but for any processor: the compiler splits the
// vectors. It tests their logic where the real ones cannot run.
#include "core/copy/kernels/kernel_set.hpp"

namespace transom::test {

extern const detail::Kernels split_wide_kernels;
constinit const detail::Kernels split_wide_kernels = detail::kernel_set<64>("split_wide");

}  // namespace transom::test
