/// \file
/// Streams that are being captured into a CUDA graph.
#pragma once

#include "cuda/runtime/runtime.hpp"

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

namespace transom::detail::gpu {

/// The graph that a stream is capturing, or null. Throws InvalidState, naming `operation`, if the
/// stream can take no work because of a capture.
[[nodiscard]] cudaGraph_t graph_of(cudaStream_t stream, const char* operation);

/// Whether a stream of the library's is part of the capture of `graph`, or of none if that is null.
[[nodiscard]] bool is_in_capture(cudaStream_t stream, cudaGraph_t graph);

/// Throws InvalidState. `why` completes "as", and says what to do instead.
[[noreturn]] void refuse_capture(const char* operation, std::string_view why);

inline constexpr const char* needs_the_host =
    "it needs the host. Call it between the graph's launches";

void require_no_capture(cudaStream_t stream, const char* operation);

/// Waits for all work on the device that was current when it was built, by freeing a byte of its
/// memory. `cudaDeviceSynchronize` would invalidate any capture, on any stream, and no call can
/// tell beforehand whether there is one. Use it within a DeviceScope.
class DeviceWaiter {
 public:
  DeviceWaiter() : byte_(allocate_device(1)) {}

  void wait();

 private:
  Memory byte_;  // taken in advance, as an area waits just when memory is short
};

/// Keeps `owned` until the graph, and every executable graph made from it, has been destroyed. A
/// thread of CUDA's then releases it, so its destructor must not call CUDA.
void retain(cudaGraph_t graph, std::shared_ptr<const void> owned);

}  // namespace transom::detail::gpu
