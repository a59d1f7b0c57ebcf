/// \file
/// The loop that every wait for another rank is.
#pragma once

#include "mpi/runtime/backoff.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/runtime/wait_timer.hpp"

#include <transom/export.hpp>

#include <mpi.h>

namespace transom::detail {

inline constexpr const char* uncancellable = "MPI cannot cancel what was under way";

/// What a wait does besides, in each turn that yields the core, unless it says otherwise.
inline constexpr auto no_op = [] {};

/// Calls `turn` with a Backoff until `done`. Throws as WaitTimer does, to which `what` goes.
template <class Done, class What, class Besides, class Turn>
void wait_in_turns(const WaitPolicy& wait_policy, Done&& done, const What& what,
                   const Besides& on_yield, Turn turn) {
  WaitTimer timer(wait_policy);
  for (Backoff backoff; !done(); turn(backoff)) {
    if (backoff.is_yielding()) [[unlikely]] {
      timer.check(what);
      on_yield();
    }
  }
}

/// Waits for `done`, which drives MPI itself, serving all areas and yielding the core.
template <class Done, class What, class Besides = decltype(no_op)>
void poll_until(const WaitPolicy& wait_policy, Done&& done, const What& what,
                const Besides& on_yield = {}) {
  wait_in_turns(wait_policy, done, what, on_yield, [](Backoff& backoff) {
    progress_all();
    backoff.pause_after_mpi();
  });
}

/// `MPI_Wait`, by `poll_until`. MPI's collectives cannot be cancelled, so a failure ends the job.
TRANSOM_EXPORT void complete(MPI_Request& request, const WaitPolicy& wait_policy,
                             const char* what) noexcept;

}  // namespace transom::detail
