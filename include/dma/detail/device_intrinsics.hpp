/// \file
/// The few operations on which Transom's device code stands. Only nvcc sees them. A build that runs
/// kernels elsewhere defines `TRANSOM_DETAIL_DEVICE_CODE`, and these functions, itself.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define TRANSOM_DETAIL_DEVICE_CODE

namespace transom::detail::gpu {

/// The first of `count` objects at a device address.
template <class T>
__device__ T& at(std::uintptr_t address, std::uint64_t /*count*/ = 1) {
  return *reinterpret_cast<T*>(address);
}

/// Relaxed accesses to a word that another GPU or a host may access at the same time.
__device__ inline std::uint64_t load(const std::uint64_t& word) {
  return *static_cast<const volatile std::uint64_t*>(&word);
}

__device__ inline void store(std::uint64_t& word, std::uint64_t value) {
  *static_cast<volatile std::uint64_t*>(&word) = value;
}

__device__ inline std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Called in each turn of a spin. CUDA 12 compiles for older GPUs than have this, unless told not
/// to.
__device__ inline void relax() {
#if __CUDA_ARCH__ >= 700
  __nanosleep(20);
#endif
}

}  // namespace transom::detail::gpu

#endif
