/// \file
/// Lets simple CUDA sources compile as C++ for the simulator. The build turns
/// `kernel<<<...>>>(...)` into `transom::sim::Launch(kernel, ...)(...)`. Grids must be flat.
#pragma once

#include "sim/grid.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

// Only one thread of one kernel runs at a time in a process.
inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;

inline void __nanosleep(unsigned /*nanoseconds*/) {}
inline void __threadfence() {}
inline void __threadfence_system() {}  // as the atomics below are sequentially consistent
inline void __syncthreads() { transom::sim::Grid::running().synchronize_block(false); }
inline int __syncthreads_or(int vote) {
  return transom::sim::Grid::running().synchronize_block(vote != 0) ? 1 : 0;
}
[[noreturn]] inline void __trap() { throw transom::sim::Fault{"a trap", true}; }

template <class T>
T atomicAdd_system(T* address, std::type_identity_t<T> value) {
  return std::atomic_ref(*address).fetch_add(value);
}

template <class T>
T atomicCAS_system(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  std::atomic_ref(*address).compare_exchange_strong(expected, value);
  return expected;
}

// These are not atomic for other processes, which is all that their scope promises.
template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, *address + value);
}

template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, std::max(*address, value));
}

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return std::exchange(*address, *address == expected ? value : *address);
}

// What device_intrinsics.hpp gives nvcc.
#define TRANSOM_DETAIL_DEVICE_CODE
namespace transom::detail::gpu {

template <class T>
T& at(std::uintptr_t address, std::uint64_t count = 1) {
  return *reinterpret_cast<T*>(
      sim::Grid::running().bus().reach(address, count * sizeof(T), alignof(T)));
}

inline std::uint64_t load(const std::uint64_t& word) {
  return __atomic_load_n(&word, __ATOMIC_SEQ_CST);
}

inline void store(std::uint64_t& word, std::uint64_t value) {
  std::atomic_ref<std::uint64_t>{word} = value;
}

inline std::uint64_t nanoseconds() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

inline void relax() { sim::Grid::running().relax(); }

}  // namespace transom::detail::gpu

namespace transom::sim {

/// `bind` is called when the kernel begins, and returns what each thread does.
using BindKernel = std::function<std::function<void()>(Bus&)>;
void enqueue_kernel(const void* kernel, dim3 grid, dim3 block, cudaStream_t stream,
                    const BindKernel& bind);

template <class... Parameters>
class Launch {
 public:
  Launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, std::size_t /*shared_bytes*/,
         cudaStream_t stream)
      : kernel_(kernel), grid_(grid), block_(block), stream_(stream) {}

  void operator()(Parameters... arguments) const {
    enqueue_kernel(reinterpret_cast<const void*>(kernel_), grid_, block_, stream_,
                   [kernel = kernel_, arguments...](Bus& bus) {
                     return [kernel, own = std::tuple(reached(bus, arguments)...)] {
                       std::apply(kernel, own);
                     };
                   });
  }

 private:
  /// Of a pointer, only the first element is checked.
  template <class T>
  static T reached(Bus& bus, T argument) {
    if constexpr (std::is_pointer_v<T>) {
      return &bus.at<std::remove_pointer_t<T>>(reinterpret_cast<std::uintptr_t>(argument));
    } else {
      return argument;
    }
  }

  void (*kernel_)(Parameters...);
  dim3 grid_;
  dim3 block_;
  cudaStream_t stream_;
};

}  // namespace transom::sim
