/// \file
/// A callback in MPI's own progress loop, which serves other ranks while this one is in any call of
/// the application's into MPI. Open MPI has `opal_progress_register`, and MPICH 5
/// `MPIX_Async_start`.
#pragma once

#include <transom/export.hpp>

namespace transom::detail::progress_hook {

/// Whether this MPI takes one, at the thread level that it runs at.
[[nodiscard]] TRANSOM_EXPORT bool is_available();

/// Both are harmless to repeat. It must be removed before `MPI_Finalize` has gone far.
void install();
void remove() noexcept;

/// While one lives it does nothing, so that plain MPI can be timed as it is without Transom.
class TRANSOM_EXPORT Suspension {
 public:
  Suspension() noexcept;
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension();
};

/// Whether this thread is inside it, where nothing may wait for MPI.
[[nodiscard]] bool is_running() noexcept;

}  // namespace transom::detail::progress_hook
