#include "cuda/stream/kernel/cells.cuh"
#include "cuda/stream/kernel/kernels.hpp"
#include "cuda/stream/kernel/signals.cuh"
#include "cuda/stream/kernel/strided_copy.cuh"

namespace transom::detail::gpu {
namespace {

template <class Argument>
__global__ void kernel(const __grid_constant__ Argument argument) {
  run(argument);
}

template <class... Arguments>
const void* address_in(KernelList<Arguments...> /*list*/, std::size_t index) {
  static const void* const addresses[]{reinterpret_cast<const void*>(kernel<Arguments>)...};
  return addresses[index];
}

}  // namespace

const void* kernel_address(std::size_t index) { return address_in(AllKernels(), index); }

}  // namespace transom::detail::gpu
