#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

namespace transom::detail::gpu {

/// A stream's loads and stores of a word of pinned memory. They are the driver's, and are looked up
/// when they are needed, so that nothing links to it.
class Gates {
 public:
  /// Throws CudaError if the driver has none.
  Gates();

  /// Holds the stream until the word is at least `value`.
  void wait(cudaStream_t stream, std::atomic<std::uint64_t>& word, std::uint64_t value) const;
  void write(cudaStream_t stream, std::atomic<std::uint64_t>& word, std::uint64_t value) const;

 private:
  void check(CUresult code, const char* call) const;

  PFN_cuStreamWaitValue64_v11070 wait_;
  PFN_cuStreamWriteValue64_v11070 write_;
  PFN_cuGetErrorString_v6000 explain_;
};

}  // namespace transom::detail::gpu
