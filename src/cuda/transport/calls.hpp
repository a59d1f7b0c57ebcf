#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName stream_fence{"a stream fence"};
inline const CallNames of_stream_channels{stream_fence};

}  // namespace transom::detail::calls
