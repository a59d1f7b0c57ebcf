#include "cuda/runtime/device_scope.hpp"

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/runtime.hpp"

#include <map>
#include <mutex>

namespace transom::detail::gpu {
namespace {

struct Contexts {
  /// Returns the device's primary context, which is then retained for the life of the process.
  CUcontext of(int ordinal) {
    const std::scoped_lock lock(mutex);
    CUcontext& context = by_device[ordinal];
    if (context == nullptr) {
      CUdevice device = 0;
      check_driver(driver_function<PFN_cuDeviceGet_v2000>("cuDeviceGet")(&device, ordinal),
                   "cuDeviceGet");
      const auto retain =
          driver_function<PFN_cuDevicePrimaryCtxRetain_v7000>("cuDevicePrimaryCtxRetain");
      check_driver(retain(&context, device), "cuDevicePrimaryCtxRetain");
    }
    return context;
  }

  const PFN_cuCtxPushCurrent_v4000 push =
      driver_function<PFN_cuCtxPushCurrent_v4000>("cuCtxPushCurrent");
  const PFN_cuCtxPopCurrent_v4000 pop =
      driver_function<PFN_cuCtxPopCurrent_v4000>("cuCtxPopCurrent");
  std::mutex mutex;
  std::map<int, CUcontext> by_device;
};

/// The table is never destroyed, because a buffer may have static storage.
Contexts& contexts() {
  static auto* const instance = new Contexts;
  return *instance;
}

}  // namespace

DeviceScope::DeviceScope(int device) {
  if (current_device() != device) {
    check_driver(contexts().push(contexts().of(device)), "cuCtxPushCurrent");
    has_pushed_ = true;
  }
  warn_if_failed(cudaThreadExchangeStreamCaptureMode(&mode_), "setting the capture mode");
}

DeviceScope::~DeviceScope() {
  warn_if_failed(cudaThreadExchangeStreamCaptureMode(&mode_), "restoring the capture mode");
  // The driver numbers its errors as the runtime does.
  CUcontext popped = nullptr;
  if (has_pushed_)
    warn_if_failed(static_cast<cudaError_t>(contexts().pop(&popped)), "cuCtxPopCurrent");
}

}  // namespace transom::detail::gpu
