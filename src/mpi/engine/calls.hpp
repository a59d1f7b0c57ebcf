#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName fence{"fence"};
inline constexpr CallName signal_wait{"a signal"};
inline const CallNames of_engines{fence, signal_wait};

}  // namespace transom::detail::calls
