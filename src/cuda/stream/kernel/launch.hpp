#pragma once

#include "core/copy/copy_plan.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/stream/kernel/kernels.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <array>

namespace transom::detail::gpu {

inline constexpr unsigned block_threads = 256;
inline constexpr std::size_t most_blocks = 4096;  // a few waves on the largest GPUs

template <class Argument>
void launch(Argument argument, std::size_t blocks, unsigned threads, cudaStream_t stream) {
  std::array<void*, 1> arguments{&argument};
  TRANSOM_CUDA(cudaLaunchKernel, kernel_address(AllKernels::index_of<Argument>()),
               dim3(static_cast<unsigned>(blocks)), dim3(threads), arguments.data(), 0, stream);
}

[[nodiscard]] Update update_for(Operation operation);

/// What a copy's kernel needs besides its plan.
struct CopyLaunch {
  /// The most bytes of a source that travels in the kernel's argument.
  static constexpr std::size_t largest_value = sizeof(StridedCopy::value);

  Operation operation;
  std::array<const std::byte*, 2> lists;  ///< Each side's indices, from its first on.
  bool is_source_a_value;                 ///< If so, it is contiguous, and is read at once.
  std::uintptr_t report;                  ///< The area's KernelReport.
};

/// Enqueues a plan as one kernel. The device must be able to access both sides and both lists.
void launch_copy(const CopyPlan& plan, const CopyLaunch& how, cudaStream_t stream);

/// Loads the kernels now. CUDA would do it at their first launch, and may wait for the device then.
void load_kernels();

}  // namespace transom::detail::gpu
