/// \file
/// Owners of the CUDA runtime's handles, and the check on its return codes.
#pragma once

#include "core/memory/slabs.hpp"
#include "cuda/runtime/device_scope.hpp"

#include <transom/area/detail/stream.hpp>
#include <transom/export.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <span>

namespace transom::detail::gpu {

/// Throws CudaError, and leaves nothing behind for the application's `cudaGetLastError`.
[[noreturn]] TRANSOM_EXPORT void throw_cuda_error(cudaError_t code, const char* call);

inline void check(cudaError_t code, const char* call) {
  if (code != cudaSuccess) [[unlikely]] {
    throw_cuda_error(code, call);
  }
}

/// Calls a CUDA function, and throws CudaError with its name if it fails.
#define TRANSOM_CUDA(function, ...) ::transom::detail::gpu::check(function(__VA_ARGS__), #function)

/// For code that cannot throw. It prints only the first failure, as one error fails all calls.
void warn_if_failed(cudaError_t code, const char* call) noexcept;

/// A stream may be waiting for an event of a rank that has lost its GPU. Any call that waits for
/// the device would then hang, so while this is marked the process leaks what it would free.
void mark_maybe_hung() noexcept;
void unmark_maybe_hung() noexcept;
[[nodiscard]] bool may_device_be_stuck() noexcept;

/// Destroys an event or a stream of `device`. Any thread may call it.
struct TRANSOM_EXPORT Release {
  void operator()(cudaEvent_t event) const noexcept;
  void operator()(cudaStream_t stream) const noexcept;

  int device = 0;
};

/// Frees memory by a call that may wait for the device.
struct TRANSOM_EXPORT ReleaseMemory {
  void operator()(std::byte* memory) const noexcept;

  cudaError_t (*free)(void*) = nullptr;
  const char* call = nullptr;
  int device = 0;
};

using Event = std::unique_ptr<CUevent_st, Release>;
using Stream = std::unique_ptr<CUstream_st, Release>;
using Memory = std::unique_ptr<std::byte, ReleaseMemory>;

/// These use the current device. An event has no timing, and a stream is non-blocking.
[[nodiscard]] TRANSOM_EXPORT Event make_event(unsigned flags = 0);
[[nodiscard]] TRANSOM_EXPORT Stream make_stream();

/// The same, with the highest priority: its blocks run before any others that have not begun.
[[nodiscard]] Stream make_urgent_stream();

/// Returns an empty owner for memory, a mapping or a registration on the current device. Call it
/// before acquiring the resource, because it may throw.
[[nodiscard]] TRANSOM_EXPORT Memory memory_owner(cudaError_t (*free)(void*), const char* call);

/// These throw OutOfMemory, or CudaError.
[[nodiscard]] TRANSOM_EXPORT Memory allocate_device(std::size_t bytes);
[[nodiscard]] Memory allocate_pinned(std::size_t bytes);
[[nodiscard]] Memory allocate_managed(std::size_t bytes);

/// Pins the host's memory, and maps it for all devices.
[[nodiscard]] TRANSOM_EXPORT Memory register_host_memory(std::span<std::byte> memory);

/// Makes slabs on the current device, in multiples of 2 MiB, the unit that CUDA IPC shares.
[[nodiscard]] Slabs device_slabs();

[[nodiscard]] bool has_happened(cudaEvent_t event);
[[nodiscard]] TRANSOM_EXPORT bool is_idle(cudaStream_t stream);

/// Throws CudaError, saying what to do, if there is no driver or no GPU.
[[nodiscard]] TRANSOM_EXPORT int device_count();
[[nodiscard]] TRANSOM_EXPORT int current_device();

/// Replaces a null stream by the default stream that the application's code means by it.
[[nodiscard]] cudaStream_t spelled_out(cudaStream_t stream, NullStream null) noexcept;

/// Throws InvalidArgument, naming `operation`, or InvalidState if the stream is capturing.
void require_stream_of(int device, cudaStream_t stream, const char* operation);

}  // namespace transom::detail::gpu
