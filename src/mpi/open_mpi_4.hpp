/// \file
/// Ways around the faults of Open MPI 4's `MPI_Win_create`. With any other MPI they do nothing.
#pragma once

#include "core/files.hpp"
#include "mpi/quirks.hpp"
#include "mpi/team.hpp"

#include <mpi.h>

namespace transom::detail::open_mpi_4 {

inline constexpr bool is_in_use = quirks::open_mpi_release != 0 && quirks::open_mpi_release < 5;

inline constexpr const char* window_advice =
    is_in_use ? ", or pass --mca osc sm,pt2pt and stay below MPI_THREAD_MULTIPLE" : "";

/// Collective. Whether two ranks of a node reach each other through the `rdma` component, which
/// crashes in a 64-bit compare-and-swap.
[[nodiscard]] bool has_unsafe_atomics(const Team& team, MPI_Win win);

/// Sibling communicators that create windows on one node at the same time get the same file name.
/// So a team first locks `/dev/shm` on all its nodes, advisorily, or on none of them.
class CreationTurn {
 public:
  /// Collective. After some seconds it goes ahead without the lock, which any process could hold.
  explicit CreationTurn(const Team& team);

 private:
  [[nodiscard]] bool try_lock() noexcept;

  Descriptor lock_;
};

}  // namespace transom::detail::open_mpi_4
