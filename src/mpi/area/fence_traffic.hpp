#pragma once

#include "mpi/sync/small_allreduce.hpp"
#include "mpi/transport/batch/mpi_am_transport.hpp"

namespace transom::detail {

/// Saves a fence a trip across the network. A node's first rank tells the next node's that it has
/// entered the fence without waiting for that rank's ack. The receiver holds the news back until it
/// has executed the batches, and the sender takes no further step until it has the ack.
class FenceTraffic final : public SmallAllreduce::Traffic {
 public:
  FenceTraffic(const Team& team, MpiAmTransport& am) : am_(am) {
    if (team.leaders() == MPI_COMM_NULL) return;
    int own = 0;
    int count = 0;
    TRANSOM_MPI(MPI_Comm_rank, team.leaders(), &own);
    TRANSOM_MPI(MPI_Comm_size, team.leaders(), &count);
    next_ = team.rank_of_leader((own + 1) % count);
    previous_ = team.rank_of_leader((own + count - 1) % count);
  }

  /// Completes the batches that have been sent, or leaves that to the round that must follow.
  void complete_or_defer() { deferred_ = am_.complete_all_but(next_); }

 private:
  std::uint64_t mark() override { return deferred_.sequence; }

  bool is_complete(std::uint64_t received_mark) override {
    if (deferred_.sequence != 0) {
      if (!am_.has_reached(AmTransport::Stage::complete, next_, deferred_.batch_id)) return false;
      deferred_ = {};
    }
    return received_mark == 0 || am_.has_finished(previous_, received_mark);
  }

  MpiAmTransport& am_;
  int next_ = MPI_PROC_NULL;
  int previous_ = MPI_PROC_NULL;
  MpiAmTransport::Mark deferred_;
};

}  // namespace transom::detail
