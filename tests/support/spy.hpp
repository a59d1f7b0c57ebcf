/// \file
/// What the library has asked of MPI, as seen through the profiling interface.
#pragma once

#include <cstddef>

namespace transom::test::spy {

struct Counts {
  std::size_t windows_made = 0;
  std::size_t windows_freed = 0;
  std::size_t windows_live = 0;
  std::size_t communicators_live = 0;
  std::size_t collectives = 0;
  std::size_t messages = 0;
  std::size_t one_sided = 0;  ///< Puts, gets and atomics.
  std::size_t most_unflushed = 0;

  /// Windows that were freed twice or in an open epoch, or whose size was not whole pages.
  std::size_t offences = 0;
};

[[nodiscard]] Counts counts();

/// Makes this rank's next `MPI_Win_allocate_shared` return an error without calling MPI.
void fail_next_window();

}  // namespace transom::test::spy
