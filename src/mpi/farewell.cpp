#include "mpi/farewell.hpp"

#include "mpi/quirks.hpp"

#include <chrono>
#include <thread>

namespace transom::detail {

void Farewell::prepare(const Team& team, std::uint64_t area_id) {
  if (!quirks::Library::running().may_hang_in_finalize() || !team.spans_nodes() ||
      !team.spans_job())
    return;

  Comm everyone;
  TRANSOM_MPI(MPI_Comm_dup, team.comm(), everyone.out());
  // Threads may build areas in another order on each rank, so the id picks the one to keep.
  const std::scoped_lock lock(mutex_);
  if (everyone_ && area_id_ < area_id) return;
  everyone_ = std::move(everyone);
  area_id_ = area_id;
  waiter_ = {.rank = team.rank(), .timeout = team.waiter().timeout};
}

void Farewell::bid() {
  if (!everyone_) return;
  MPI_Request all_here = MPI_REQUEST_NULL;
  TRANSOM_MPI(MPI_Ibarrier, everyone_.get(), &all_here);
  complete(all_here, waiter_, "the other ranks to leave MPI_Finalize");
  everyone_ = {};
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

}  // namespace transom::detail
