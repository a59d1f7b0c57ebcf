#pragma once

#include <transom/export.hpp>

#include <cuda_runtime_api.h>

namespace transom::detail::gpu {

/// Makes a device current, and keeps this thread's calls from upsetting a graph capture elsewhere.
///
/// It does without `cudaSetDevice`. A thread that has chosen no device is said to be on the first,
/// and going back there would give every rank a context on it, of some hundred MiB.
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
