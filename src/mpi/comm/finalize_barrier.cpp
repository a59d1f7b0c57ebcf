#include "mpi/comm/finalize_barrier.hpp"

#include "mpi/runtime/installation.hpp"
#include "mpi/runtime/quirks.hpp"

#include <chrono>
#include <cstddef>
#include <numeric>
#include <thread>
#include <vector>

namespace transom::detail {
namespace {

constexpr const char* others_leaving = "the other ranks to leave MPI_Finalize";

/// Sends a byte directly to every rank. `MPI_Alltoall` would relay such small data through others.
void send_to_each(MPI_Comm comm, const WaitPolicy& wait_policy) {
  int size = 0;
  TRANSOM_MPI(MPI_Comm_size, comm, &size);
  const std::vector counts(static_cast<std::size_t>(size), 1);
  std::vector<int> starts(counts.size());
  std::iota(starts.begin(), starts.end(), 0);
  const std::vector<std::byte> sent(counts.size());
  std::vector<std::byte> received(counts.size());
  MPI_Request request = MPI_REQUEST_NULL;
  TRANSOM_MPI(MPI_Ialltoallv, sent.data(), counts.data(), starts.data(), MPI_BYTE, received.data(),
              counts.data(), starts.data(), MPI_BYTE, comm, &request);
  complete(request, wait_policy, others_leaving);
}

}  // namespace

void FinalizeBarrier::prepare(const Team& team, std::uint64_t area_id) {
  if (!quirks::Library::running().may_hang_in_finalize()) return;
  if (!team.spans_nodes() || !team.spans_job()) return;

  Comm everyone;
  TRANSOM_MPI(MPI_Comm_dup, team.comm(), everyone.out());
  // Threads may build areas in another order on each rank, so the id picks the one to keep.
  const std::scoped_lock lock(mutex_);
  if (everyone_ && area_id_ < area_id) return;
  everyone_ = std::move(everyone);
  area_id_ = area_id;
  wait_policy_ = {.rank = team.rank(), .timeout = team.wait_policy().timeout};
}

void FinalizeBarrier::run() {
  if (!everyone_) return;
  if (is_mpich_over_ucx()) send_to_each(everyone_.get(), wait_policy_);
  MPI_Request barrier = MPI_REQUEST_NULL;
  TRANSOM_MPI(MPI_Ibarrier, everyone_.get(), &barrier);
  complete(barrier, wait_policy_, others_leaving);
  everyone_ = {};
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

}  // namespace transom::detail
