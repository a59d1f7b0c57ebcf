#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/runtime/handles.hpp"

#include <cstdint>
#include <mutex>

namespace transom::detail {

/// Works around a hang in `MPI_Finalize` of MPICH 4 across nodes, which plain MPI programs have
/// too. Each rank flushes the connections that it has sent on, and then stops replying, so a later
/// flush polls for ever. That cannot happen if every rank has sent to every other, and none replies
/// to a flush before it has begun its own. So the ranks run a barrier, and then stay out of MPI for
/// a moment. With an MPI that is known not to need it, this does nothing.
class FinalizeBarrier {
 public:
  /// Collective over a new area's team. Only a team that spans the whole job shows that every rank
  /// uses the library, and so will join the barrier.
  void prepare(const Team& team, std::uint64_t area_id);

  /// The last thing that the library does inside `MPI_Finalize`.
  void run();

 private:
  std::mutex mutex_;
  WaitPolicy wait_policy_;
  Comm everyone_;
  std::uint64_t area_id_ = 0;
};

}  // namespace transom::detail
