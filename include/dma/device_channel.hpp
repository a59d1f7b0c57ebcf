/// \file
/// Puts and signals from inside a kernel. This header alone needs no MPI, and only C++17.
#pragma once

#include <transom/dma/detail/device_signal.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace transom {

class StreamEngine;

/// A kernel's way to a part of a device buffer on one rank of the node, and to a signal; see
/// `StreamEngine::channel`. It is trivially copyable, so pass it to a kernel by value. It owns
/// nothing, and is valid while its buffer and its signal are.
///
/// All threads of a block must make the same calls with the same arguments, as each call
/// synchronizes the block. Any number of blocks and kernels may use one channel at a time.
///
/// A wait occupies its block. So it must not depend on another block of a grid that does not fit
/// the GPU at once, nor on work that this rank enqueues later. A wait that can never end, and a put
/// out of range, stop the GPU as a failed `assert` does; Transom's next call then names the cause.
template <class T>
class DeviceChannel {
 public:
  /// The address of the other rank's memory, for plain loads and stores in a kernel.
  [[nodiscard]] __host__ __device__ T* data() const noexcept { return data_; }

  /// The number of elements there.
  [[nodiscard]] __host__ __device__ std::size_t size() const noexcept { return size_; }

#ifdef TRANSOM_DETAIL_DEVICE_CODE
  /// Copies `count` elements to the other rank, from its element `offset` on. `from` may be global
  /// or shared memory. The copy sees what the block has written before, and the block may overwrite
  /// the source afterwards.
  __device__ void put(std::size_t offset, const T* from, std::size_t count) const {
    if (offset > size_ || count > size_ - offset) {
      detail::gpu::give_up(own_.watch.report, detail::gpu::KernelReport::bad_put, offset + count,
                           size_);
    }
    const auto to = reinterpret_cast<std::uintptr_t>(data_ + offset);
    const std::size_t bytes = count * sizeof(T);
    __syncthreads();
    if ((to | reinterpret_cast<std::uintptr_t>(from) | bytes) % sizeof(uint4) == 0) {
      copy(to, reinterpret_cast<const uint4*>(from), bytes / sizeof(uint4));
    } else {
      copy(to, from, count);
    }
    __syncthreads();
  }

  /// Adds 1 to the signal on the other rank, after all that this block has written so far.
  __device__ void notify() const {
    __syncthreads();
    if (thread() == 0) detail::gpu::notify(sender_);
  }

  /// Returns once the signal on *this* rank has reached `count`.
  __device__ void wait(std::uint64_t count) const { wait(count, detail::gpu::Count::total); }

  /// Like `StreamEngine::wait_next`. Each block that calls it takes `count` signals of its own.
  __device__ void wait_next(std::uint64_t count = 1) const {
    wait(count, detail::gpu::Count::further);
  }
#endif

 private:
  friend StreamEngine;

#ifdef TRANSOM_DETAIL_DEVICE_CODE
  __device__ static unsigned thread() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }

  template <class Word>
  __device__ static void copy(std::uintptr_t to, const Word* from, std::size_t count) {
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    for (std::size_t i = thread(); i < count; i += threads)
      detail::gpu::at<Word>(to + i * sizeof(Word)) = from[i];
  }

  __device__ void wait(std::uint64_t count, detail::gpu::Count kind) const {
    if (thread() == 0) detail::gpu::wait(own_, count, kind);
    __syncthreads();
  }
#endif

  T* data_ = nullptr;
  std::size_t size_ = 0;
  detail::gpu::SignalSender sender_{};
  detail::gpu::SignalReceiver own_{};
};

}  // namespace transom
