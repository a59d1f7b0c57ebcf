#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName grid_halo{"Halo for a grid"};
inline constexpr CallName mesh_halo{"Halo for a mesh"};
inline constexpr CallName halo_buffers{"Halo"};
inline constexpr CallName halo_exchange{"a halo exchange"};
inline const CallNames of_plans{grid_halo, mesh_halo, halo_buffers, halo_exchange};

}  // namespace transom::detail::calls
