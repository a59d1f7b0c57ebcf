#pragma once

#include <cuda_runtime_api.h>

namespace transom::detail {

/// Which default stream 0 means. That depends on the caller's compiler flags, so it is passed as a
/// default argument.
enum class NullStream : bool { legacy, per_thread };

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
static constexpr NullStream null_stream = NullStream::per_thread;
#else
static constexpr NullStream null_stream = NullStream::legacy;
#endif

}  // namespace transom::detail
