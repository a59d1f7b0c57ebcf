#pragma once

#include "core/text.hpp"
#include "mpi/backoff.hpp"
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
  void finish(const Team& team) noexcept {
    if (request_ != MPI_REQUEST_NULL) complete(request_, team.waiter(), "a one-sided request");
  }

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::byte byte_{};
};

/// Before a flush, inside which nobody is served. It serves now and then, so that a loop of
/// requests cannot starve another rank. And as a flush spins, and would keep a target that shares
/// this core from answering, it there waits for a probe of `probed`, if that is given. So it does
/// under a timeout, which cannot end a flush.
inline void prepare_to_flush(const Team& team, int rank, MPI_Win probed) {
  thread_local unsigned flushes = 0;
  if (++flushes % 64 == 0) team.drive();
  if (probed == MPI_WIN_NULL || !(Backoff::is_core_contested() || team.waiter().timeout)) return;
  auto probe = std::make_unique<Probe>();
  try {
    team.wait_until(
        Awaited::mpi, [&] { return probe->is_answered(rank, probed); },
        [&] {
          return concat("rank ", rank,
                        " to answer one-sided requests, for which it may have to enter MPI");
        });
  } catch (...) {
    static_cast<void>(probe.release());  // MPI may still write to it
    throw;
  }
}

}  // namespace transom::detail
