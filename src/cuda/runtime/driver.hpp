/// \file
/// Functions of the driver. They are looked up when they are needed, so that nothing links to it.
#pragma once

#include <transom/export.hpp>

#include <cuda.h>
#include <cudaTypedefs.h>

namespace transom::detail::gpu {

/// Throws CudaError if the driver has no function of that name.
[[nodiscard]] TRANSOM_EXPORT void* driver_address(const char* name);

template <class Function>
[[nodiscard]] Function driver_function(const char* name) {
  return reinterpret_cast<Function>(driver_address(name));
}

/// Throws CudaError unless `code` is success.
TRANSOM_EXPORT void check_driver(CUresult code, const char* call);

}  // namespace transom::detail::gpu
