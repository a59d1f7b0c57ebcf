#include "cuda/runtime/driver.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/runtime.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {

void* driver_address(const char* name) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned version = 12000;
  TRANSOM_CUDA(cudaGetDriverEntryPointByVersion, name, &found, version, cudaEnableLegacyStream,
               nullptr);
#else
  TRANSOM_CUDA(cudaGetDriverEntryPoint, name, &found, cudaEnableLegacyStream, nullptr);
#endif
  if (found == nullptr) throw CudaError(concat("this CUDA driver lacks ", name));
  return found;
}

void check_driver(CUresult code, const char* call) {
  if (code == CUDA_SUCCESS) return;
  const char* text = nullptr;
  const auto explain = driver_function<PFN_cuGetErrorString_v6000>("cuGetErrorString");
  if (explain(code, &text) != CUDA_SUCCESS) text = "an unknown error";
  throw CudaError(concat(call, " failed: ", text));
}

}  // namespace transom::detail::gpu
