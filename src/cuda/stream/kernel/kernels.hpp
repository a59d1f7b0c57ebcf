/// \file
/// All of the library's kernels. Each is known by the type of its one argument, for which a `.cuh`
/// file beside this one overloads `run`. nvcc compiles this folder as C++17.
#pragma once

#include "cuda/stream/kernel/cells.hpp"
#include "cuda/stream/kernel/signals.hpp"
#include "cuda/stream/kernel/strided_copy.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <type_traits>

namespace transom::detail::gpu {

template <class... Arguments>
struct KernelList {
  static constexpr std::size_t size = sizeof...(Arguments);

  template <class Argument>
  static constexpr std::size_t index_of() {
    static_assert((std::is_same_v<Argument, Arguments> || ...), "no kernel takes this argument");
    std::size_t index = 0;
    static_cast<void>(((std::is_same_v<Argument, Arguments> || (++index, false)) || ...));
    return index;
  }
};

template <class... Words>
using KernelsFor = KernelList<StridedCopyOf<Words>..., PlaneCopyOf<Words>..., Notify, WaitForSignal,
                              WaitForNeighbours, Barrier, PackCells, UnpackCells>;

using AllKernels = KernelsFor<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, WideWord>;

/// What `cudaLaunchKernel` takes for the kernel at that index in AllKernels.
[[nodiscard]] TRANSOM_EXPORT const void* kernel_address(std::size_t index);

}  // namespace transom::detail::gpu
