#include "cuda/stream/kernel/strided_copy.hpp"

namespace transom::detail::gpu {
namespace {

struct GlobalMemory {
  template <class T>
  __host__ __device__ T& at(std::uintptr_t address) const {
    return *reinterpret_cast<T*>(address);
  }
};

template <class Word>
__global__ void strided_copy(const __grid_constant__ StridedCopy copy) {
  GlobalMemory memory;
  copy_share<Word>(copy, std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x,
                   std::uint64_t{gridDim.x} * blockDim.x, memory);
}

}  // namespace

const void* strided_copy_kernel(std::size_t word_bytes) {
  switch (word_bytes) {
    case 16: return reinterpret_cast<const void*>(strided_copy<WideWord>);
    case 8: return reinterpret_cast<const void*>(strided_copy<std::uint64_t>);
    case 4: return reinterpret_cast<const void*>(strided_copy<std::uint32_t>);
    case 2: return reinterpret_cast<const void*>(strided_copy<std::uint16_t>);
    default: return reinterpret_cast<const void*>(strided_copy<std::uint8_t>);
  }
}

}  // namespace transom::detail::gpu
