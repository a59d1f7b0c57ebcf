#pragma once

#include <transom/area/area.hpp>
#include <transom/area/detail/stream.hpp>
#include <transom/export.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>

namespace transom {

/// A pool of the current device's memory, in stream order. A buffer may be used on the pool's
/// stream at once, and be dropped while work on it is still queued there: its block is reused only
/// after that work. Neither waits for the GPU, unless the pool has to grow or is full.
///
/// The stream must outlive the buffers. Work on other streams is the caller's to order with it.
/// Leave each `NullStream` to its default: it tells what stream 0 means in the caller's file.
class TRANSOM_EXPORT DevicePoolArea final : public Area {
 public:
  /// Throws CudaError if there is no GPU, and InvalidArgument if the stream is another device's.
  explicit DevicePoolArea(cudaStream_t stream, detail::NullStream = detail::null_stream);

  /// The same pool, for buffers that are ordered on another stream of its device.
  [[nodiscard]] Area on(cudaStream_t stream, detail::NullStream = detail::null_stream) const;

  /// What the pool holds of the device's memory, in use or not.
  [[nodiscard]] std::size_t bytes_reserved() const;

  /// Waits for the work on dropped buffers, and frees the large blocks that hold no buffer.
  void trim();
};

}  // namespace transom
