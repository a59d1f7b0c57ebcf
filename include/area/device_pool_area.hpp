#pragma once

#include <transom/area/area.hpp>
#include <transom/area/detail/stream.hpp>
#include <transom/export.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>

namespace transom {

/// A stream-ordered pool of the current device's memory. You may use a buffer on the pool's stream
/// at once, and free it while work on it is still queued there: its memory is reused only after
/// that work. Neither step waits for the GPU, unless the pool has to grow or is full.
///
/// The stream must outlive the buffers, and you must order work on other streams with it yourself.
/// Leave each `NullStream` at its default, which tells Transom what stream 0 means in your file.
class TRANSOM_EXPORT DevicePoolArea final : public Area {
 public:
  /// Throws CudaError if there is no GPU, and InvalidArgument if the stream is another device's.
  explicit DevicePoolArea(cudaStream_t stream, detail::NullStream = detail::null_stream);

  /// The same pool, for buffers that are ordered on another stream of its device.
  [[nodiscard]] Area on(cudaStream_t stream, detail::NullStream = detail::null_stream) const;

  /// The bytes of device memory that the pool holds, in use or not.
  [[nodiscard]] std::size_t bytes_reserved() const;

  /// Waits for the work on freed buffers, and returns the empty blocks to the device.
  void trim();
};

}  // namespace transom
