#pragma once

#include "mpi/backoff.hpp"
#include "mpi/post/pending.hpp"
#include "mpi/team.hpp"

namespace transom::detail {

/// MPI has no flush that does not block. But once a target has answered a get that was sent after
/// the requests, a flush will not take long.
class Probe {
 public:
  /// Starts that get unless one is under way, and returns whether it has been answered.
  [[nodiscard]] bool is_answered(int rank, MPI_Win win) {
    if (request_ == MPI_REQUEST_NULL) {
      TRANSOM_MPI(MPI_Rget, &byte_, 1, MPI_BYTE, rank, 0, 1, MPI_BYTE, win, &request_);
    }
    return is_complete(request_);
  }

  /// Must be called before it is destroyed or moved.
  void finish() {
    if (request_ != MPI_REQUEST_NULL) Team::wait(request_);
  }

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::byte byte_{};
};

/// `MPI_Win_flush` spins, and would keep a target that shares this core from ever answering within
/// the time slice. There, and only there, a probe is worth its round trip.
inline void flush_politely(const Team& team, int rank, MPI_Win win) {
  if (Backoff::is_core_contested()) {
    Probe probe;
    team.wait_until(Awaited::mpi, [&] { return probe.is_answered(rank, win); });
  }
  TRANSOM_MPI(MPI_Win_flush, rank, win);
}

}  // namespace transom::detail
