#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName distributed_array{"DistributedArray"};
inline constexpr CallName mailbox{"Mailbox"};
inline constexpr CallName mail_exchange{"a mailbox's exchange"};
inline const CallNames of_patterns{distributed_array, mailbox, mail_exchange};

}  // namespace transom::detail::calls
