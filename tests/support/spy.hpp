/// \file
/// What the library has asked of MPI, as seen through the profiling interface.
#pragma once

#include <cstddef>

namespace transom::test::spy {

struct Counts {
  std::size_t windows_made = 0;
  std::size_t windows_with_hints = 0;
  std::size_t windows_freed = 0;
  std::size_t windows_live = 0;
  std::size_t communicators_live = 0;
  std::size_t collectives = 0;
  std::size_t messages = 0;
  std::size_t batches = 0;         ///< Those messages that are batches or their answers,
  std::size_t rendezvous = 0;      ///< and those that are a rendezvous.
  std::size_t probed_batches = 0;  ///< The batches that arrived without a posted receive.
  std::size_t bytes_sent = 0;      ///< In messages and puts.
  std::size_t one_sided = 0;       ///< Puts, gets and atomics.

  /// The local memory of the latest calls that moved data by rendezvous, or 8 KiB or more
  /// one-sidedly.
  const void* last_large_source = nullptr;
  const void* last_large_destination = nullptr;

  /// What takes longer on a larger job, even if each rank has few neighbours.
  std::size_t comparisons = 0;  ///< Of groups or communicators.
  std::size_t all_to_alls = 0;
  std::size_t bytes_gathered = 0;  ///< From each rank.
  std::size_t bytes_reduced = 0;

  std::size_t synchronous_sends = 0;  ///< These are not among `messages`.

  /// Windows that were freed twice or in an open epoch, or whose size was not whole pages.
  std::size_t offences = 0;
};

[[nodiscard]] Counts counts();

/// Call it before a collective of plain MPI starts, and after it has completed. Such a collective
/// orders this thread with a progress thread by way of other processes, which ThreadSanitizer
/// cannot see: after the messages that were sent before it, and before those received after it.
void order_with_messages();

/// Makes this rank's next `MPI_Win_allocate_shared` return an error without calling MPI.
void fail_next_window();

/// While one lives, `MPI_Win_create` fails as it does where the network has no one-sided support.
struct RefusedWindows {
  RefusedWindows();
  RefusedWindows(const RefusedWindows&) = delete;
  RefusedWindows& operator=(const RefusedWindows&) = delete;
  ~RefusedWindows();
};

/// While one lives, sends and receives go through
/// `reach`, which turns a device pointer into one that MPI can use.
struct CudaAwareness {
  explicit CudaAwareness(void* (*reach)(const void*));
  CudaAwareness(const CudaAwareness&) = delete;
  CudaAwareness& operator=(const CudaAwareness&) = delete;
  ~CudaAwareness();

  [[nodiscard]] static bool is_on();
};

}  // namespace transom::test::spy
