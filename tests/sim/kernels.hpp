/// \file
/// Lets simple CUDA sources compile as C++ for the simulator. The build turns
/// `kernel<<<...>>>(...)` into `transom::sim::Launch(kernel, ...)(...)`. Threads run one after the
/// other, in flat grids.
#pragma once

#include "sim/memory.hpp"

#include <cuda_runtime_api.h>

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

inline thread_local uint3 threadIdx;
inline thread_local uint3 blockIdx;
inline thread_local dim3 blockDim;
inline thread_local dim3 gridDim;

inline void __nanosleep(unsigned /*nanoseconds*/) {}

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, *address + value);
}

namespace transom::sim {

/// `bind` is called when the kernel runs, and returns what each thread does.
void enqueue_kernel(const void* kernel, dim3 grid, dim3 block, cudaStream_t stream,
                    const std::function<std::function<void()>(Bus&)>& bind);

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
