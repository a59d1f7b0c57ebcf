#pragma once

#include "cuda/runtime/driver.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

namespace transom::detail::gpu {

/// Makes a stream wait for or write a word of pinned memory. Failures throw CudaError.
class StreamMemOps {
 public:
  /// Holds the stream until the word is at least `value`.
  void wait(cudaStream_t stream, std::atomic<std::uint64_t>& word, std::uint64_t value) const {
    check_driver(wait_(stream, address_of(&word), value, CU_STREAM_WAIT_VALUE_GEQ),
                 "cuStreamWaitValue64");
  }

  void write(cudaStream_t stream, std::atomic<std::uint64_t>& word, std::uint64_t value) const {
    check_driver(write_(stream, address_of(&word), value, CU_STREAM_WRITE_VALUE_DEFAULT),
                 "cuStreamWriteValue64");
  }

 private:
  using Function = PFN_cuStreamWaitValue64_v11070;

  Function wait_ = driver_function<Function>("cuStreamWaitValue64");
  Function write_ = driver_function<Function>("cuStreamWriteValue64");
};

}  // namespace transom::detail::gpu
