/// \file
/// The loop that every wait for another rank is.
#pragma once

#include "mpi/runtime/backoff.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/runtime/wait_timer.hpp"

#include <mpi.h>

namespace transom::detail {

inline constexpr const char* uncancellable = "MPI cannot cancel what was under way";

/// What a wait does besides, in each turn that yields the core, unless it says otherwise.
inline constexpr auto nothing_more = [] {};

/// Calls `turn` with a Backoff until `done`. Throws as Patience does, to which `what` goes.
template <class Done, class What, class Besides, class Turn>
void wait_in_turns(const Waiter& waiter, Done&& done, const What& what, const Besides& besides,
                   Turn turn) {
  Patience patience(waiter);
  for (Backoff backoff; !done(); turn(backoff)) {
    if (backoff.is_yielding()) [[unlikely]] {
      patience.spend(what);
      besides();
    }
  }
}

/// Waits for `done`, which drives MPI itself, serving all areas and yielding the core.
template <class Done, class What, class Besides = decltype(nothing_more)>
void poll_until(const Waiter& waiter, Done&& done, const What& what, const Besides& besides = {}) {
  wait_in_turns(waiter, done, what, besides, [](Backoff& backoff) {
    serve_all();
    backoff.pause_after_mpi();
  });
}

/// `MPI_Wait`, by `poll_until`. MPI's collectives cannot be cancelled, so a failure ends the job.
void complete(MPI_Request& request, const Waiter& waiter, const char* what) noexcept;

}  // namespace transom::detail
