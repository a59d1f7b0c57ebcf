#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName build_area{"the building of an area"};
inline constexpr CallName allocate{"allocate"};
inline constexpr CallName expose{"expose"};
inline constexpr CallName signals{"signal"};
inline constexpr CallName trim{"trim"};
inline constexpr CallName close{"close"};
inline const CallNames of_areas{build_area, allocate, expose, signals, trim, close};

}  // namespace transom::detail::calls
