#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/sync/checked_collectives.hpp"

#include <atomic>
#include <functional>
#include <optional>

namespace transom::detail {

/// Finds out that every rank has let go of an area, with no call that is collective or waits. On
/// one node the last rank sees that at once. On several, each joins a barrier that does not block,
/// and looks at it in its later calls.
class ReleaseDetector {
 public:
  /// Gives back the memory of a rank of this node. It may be called on any thread.
  using Discard = std::function<void(std::size_t neighbour)>;

  ReleaseDetector(const Team& team, CheckedCollectives& collectives, Discard discard);
  ReleaseDetector(const ReleaseDetector&) = delete;
  ReleaseDetector& operator=(const ReleaseDetector&) = delete;
  ~ReleaseDetector() { unlist(); }

  /// This rank has let go. Any thread may say so, at any time.
  void announce() noexcept;

  /// Collective, and before any other that uses MPI to free the area. Nothing is discarded after
  /// it.
  void finish();

  /// Whether this rank has yet to hear from the others, for any area of the process.
  [[nodiscard]] static bool is_any_pending() noexcept;

  /// Takes a step for all of them.
  static void poll_all();

 private:
  static void pass_on_news() noexcept;
  void advance();
  void join_barrier();
  void unlist() noexcept;

  const Team& team_;  // these two only while it is listed
  CheckedCollectives& collectives_;
  Discard discard_;
  std::atomic<bool> is_announced_ = false;
  std::optional<ProgressDemand> pending_;
  bool has_joined_ = false;
  bool is_over_ = false;
  MPI_Request barrier_ = MPI_REQUEST_NULL;
};

}  // namespace transom::detail
