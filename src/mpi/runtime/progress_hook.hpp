/// \file
/// A callback in MPI's own progress loop, which makes progress while the application is in any MPI
/// call. Open MPI offers that by `opal_progress_register`, and MPICH 5 by `MPIX_Async_start`.
#pragma once

#include <transom/export.hpp>

namespace transom::detail::progress_hook {

/// Whether this MPI accepts such a callback at its thread level.
[[nodiscard]] TRANSOM_EXPORT bool is_available();

/// Both are harmless to repeat. The hook must be removed early in `MPI_Finalize`.
void install();
void remove() noexcept;

/// While one lives the hook does nothing, so that plain MPI can be timed as it is without Transom.
class TRANSOM_EXPORT Suspension {
 public:
  Suspension() noexcept;
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension();
};

/// Whether this thread is inside the hook, where nothing may wait for MPI.
[[nodiscard]] bool is_running() noexcept;

}  // namespace transom::detail::progress_hook
