#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName grid_halo{"Halo for a grid"};
inline constexpr CallName mesh_halo{"Halo for a mesh"};
inline constexpr CallName redistribution{"Redistribution"};
inline constexpr CallName plan_buffers{"Halo or Redistribution"};
inline constexpr CallName halo_exchange{"a halo exchange"};
inline constexpr CallName redistribution_run{"a redistribution"};
inline const CallNames of_plans{grid_halo,    mesh_halo,     redistribution,
                                plan_buffers, halo_exchange, redistribution_run};

}  // namespace transom::detail::calls
