#pragma once

#include "core/util/text.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/backoff.hpp"

namespace transom::detail {

/// A byte that may always be read, if `win` is not null.
struct ProbeTarget {
  int rank;
  MPI_Win win;
  MPI_Aint displacement = 0;
};

/// MPI has no flush that does not block. But once a get that was issued after the requests is
/// complete, a flush will not take long.
class FlushProbe {
 public:
  /// Starts that get unless one is under way, and returns whether it is complete.
  [[nodiscard]] bool is_answered(const ProbeTarget& at) {
    if (request_ == MPI_REQUEST_NULL) {
      TRANSOM_MPI(MPI_Rget, &byte_, 1, MPI_BYTE, at.rank, at.displacement, 1, MPI_BYTE, at.win,
                  &request_);
    }
    return is_complete(request_);
  }

  /// Tests the get that is under way, if there is one.
  [[nodiscard]] bool is_idle() { return is_complete(request_); }

  /// Must be called before it is destroyed or moved, unless it `is_idle`.
  void finish(const Team& team) noexcept {
    if (request_ != MPI_REQUEST_NULL) complete(request_, team.wait_policy(), "a one-sided request");
  }

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::byte byte_{};
};

/// Call it before a flush, which blocks inside MPI. It makes progress now and then, so that a loop
/// of requests cannot starve another rank. If there is a byte to probe, it also waits for a
/// FlushProbe in two cases: on a contested core, where a spinning flush would keep the target from
/// running, and if the wait may give up, which a flush cannot.
inline void prepare_to_flush(const Team& team, const ProbeTarget& probed) {
  thread_local unsigned flushes = 0;
  if (++flushes % 64 == 0) team.progress();
  if (probed.win == MPI_WIN_NULL ||
      !(Backoff::is_core_contested() || team.wait_policy().may_give_up()))
    return;
  auto probe = std::make_unique<FlushProbe>();
  try {
    team.wait_until(
        PollMode::mpi, [&] { return probe->is_answered(probed); },
        [&] {
          return concat("rank ", probed.rank,
                        " to answer one-sided requests, for which it may have to enter MPI");
        });
  } catch (...) {
    static_cast<void>(probe.release());  // MPI may still write to it
    throw;
  }
}

/// Completes the one-sided calls to the probed rank in the probed window.
inline void flush_window(const Team& team, const ProbeTarget& probed) {
  prepare_to_flush(team, probed);
  TRANSOM_MPI(MPI_Win_flush, probed.rank, probed.win);
}

}  // namespace transom::detail
