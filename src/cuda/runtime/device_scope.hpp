#pragma once

#include <transom/export.hpp>

#include <cuda_runtime_api.h>

namespace transom::detail::gpu {

/// Makes a device current, and keeps this thread's calls from upsetting a graph capture elsewhere.
///
/// It avoids `cudaSetDevice`. CUDA reports device 0 for a thread that has chosen none, and going
/// back to that would give every rank a context of some hundred MiB on device 0.
class TRANSOM_EXPORT DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  bool has_pushed_ = false;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace transom::detail::gpu
