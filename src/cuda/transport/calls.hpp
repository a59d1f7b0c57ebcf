#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName stream_fence{"a stream fence"};
inline constexpr CallName captured_fence{"a stream fence in a CUDA graph"};
inline const CallNames of_stream_channels{stream_fence, captured_fence};

}  // namespace transom::detail::calls
