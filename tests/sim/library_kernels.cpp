#include "sim/library_kernels.hpp"

#include "cuda/stream/kernel/cells.cuh"
#include "cuda/stream/kernel/kernels.hpp"
#include "cuda/stream/kernel/signals.cuh"
#include "cuda/stream/kernel/strided_copy.cuh"

#include <array>

namespace transom::sim {
namespace {

using namespace detail::gpu;

template <class Argument>
std::function<void()> bind_argument(const void* argument) {
  return [own = *static_cast<const Argument*>(argument)] { run(own); };
}

template <class... Arguments>
constexpr auto binders_of(KernelList<Arguments...> /*list*/) {
  return std::array{bind_argument<Arguments>...};
}

}  // namespace

std::function<void()> library_kernel(const void* kernel, const void* argument) {
  constexpr auto binders = binders_of(AllKernels());
  for (std::size_t index = 0; index < binders.size(); ++index) {
    if (kernel == kernel_address(index)) return binders.at(index)(argument);
  }
  return {};
}

}  // namespace transom::sim
