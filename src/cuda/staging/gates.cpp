#include "cuda/staging/gates.hpp"

#include "core/text.hpp"
#include "cuda/runtime.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

template <class Function>
Function driver_function(const char* name) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned version = 12000;
  TRANSOM_CUDA(cudaGetDriverEntryPointByVersion, name, &found, version, cudaEnableLegacyStream,
               nullptr);
#else
  TRANSOM_CUDA(cudaGetDriverEntryPoint, name, &found, cudaEnableLegacyStream, nullptr);
#endif
  if (found == nullptr) throw CudaError(concat("gates need ", name, ", which this driver lacks"));
  return reinterpret_cast<Function>(found);
}

}  // namespace

Gates::Gates()
    : wait_(driver_function<decltype(wait_)>("cuStreamWaitValue64")),
      write_(driver_function<decltype(write_)>("cuStreamWriteValue64")),
      explain_(driver_function<decltype(explain_)>("cuGetErrorString")) {}

void Gates::wait(cudaStream_t stream, std::atomic<std::uint64_t>& word, std::uint64_t value) const {
  check(wait_(stream, address_of(&word), value, CU_STREAM_WAIT_VALUE_GEQ), "cuStreamWaitValue64");
}

void Gates::write(cudaStream_t stream, std::atomic<std::uint64_t>& word,
                  std::uint64_t value) const {
  check(write_(stream, address_of(&word), value, CU_STREAM_WRITE_VALUE_DEFAULT),
        "cuStreamWriteValue64");
}

void Gates::check(CUresult code, const char* call) const {
  if (code == CUDA_SUCCESS) return;
  const char* text = nullptr;
  if (explain_(code, &text) != CUDA_SUCCESS) text = "an unknown error";
  throw CudaError(concat(call, " failed: ", text));
}

}  // namespace transom::detail::gpu
