/// \file
/// Streams that are being captured into a CUDA graph.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

namespace transom::detail::gpu {

/// The graph that a stream is capturing, or null. Throws InvalidState, naming `operation`, if the
/// stream can take no work because of a capture.
[[nodiscard]] cudaGraph_t graph_of(cudaStream_t stream, const char* operation);

/// Throws InvalidState. `why` completes "as", and says what to do instead.
[[noreturn]] void refuse_capture(const char* operation, std::string_view why);

inline constexpr const char* needs_the_host =
    "it needs the host. Call it between the graph's launches";

void require_no_capture(cudaStream_t stream, const char* operation);

/// Waits for the current device. If any of its streams is capturing, CUDA invalidates that capture
/// instead, and this returns false. No call can tell beforehand.
[[nodiscard]] bool try_synchronize_device();

/// Keeps `owned` until the graph, and every executable graph made from it, has been destroyed. A
/// thread of CUDA's then releases it, so its destructor must not call CUDA.
void retain(cudaGraph_t graph, std::shared_ptr<const void> owned);

}  // namespace transom::detail::gpu
