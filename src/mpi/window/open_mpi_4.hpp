/// \file
/// Workarounds for the faults of Open MPI 4's `MPI_Win_create`. With any other MPI they do nothing.
#pragma once

#include "core/util/files.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/quirks.hpp"

namespace transom::detail::open_mpi_4 {

[[nodiscard]] inline bool is_in_use() {
  return quirks::Library::running().is(quirks::Family::open_mpi, 4);
}

/// How to get a window where MPI has made none, as the end of a sentence.
[[nodiscard]] inline const char* window_advice() {
  return is_in_use() ? ", or pass --mca osc sm,ucx on an RDMA network, and sm,pt2pt on another"
                     : "";
}

/// Sibling communicators that create windows on one node at the same time get the same file name.
/// So a team first locks `/dev/shm` on all its nodes, advisorily, or on none of them.
class WinCreateLock {
 public:
  /// Collective. After some seconds it goes ahead without the lock, which any process could hold.
  explicit WinCreateLock(const Team& team);

 private:
  [[nodiscard]] bool try_lock() noexcept;

  Descriptor lock_;
};

}  // namespace transom::detail::open_mpi_4
