#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/sync/checked_collectives.hpp"

#include <atomic>
#include <functional>
#include <optional>

namespace transom::detail {

/// Detects that every rank has released an area, without any collective or blocking call. On one
/// node the last rank sees that at once. On several, each rank starts an `MPI_Ibarrier`, and tests
/// it in its later calls.
class ReleaseDetector {
 public:
  /// Frees the memory of a rank of this node. It may be called on any thread.
  using Discard = std::function<void(std::size_t node_rank)>;

  ReleaseDetector(const Team& team, CheckedCollectives& collectives, Discard discard);
  ~ReleaseDetector() { unlist(); }

  /// Says that this rank has released the area. Any thread may call it, at any time.
  void announce() noexcept;

  /// Collective, and the first MPI collective of freeing the area. Nothing is discarded after it.
  void finish();

 private:
  static void poll_all();
  static void poll_if_announced() noexcept;
  void advance();
  void join_barrier();
  void unlist() noexcept;

  const Team& team_;  // these two are valid only while it is listed
  CheckedCollectives& collectives_;
  Discard discard_;
  std::atomic<bool> is_announced_ = false;
  std::optional<ProgressDemand> pending_;
  bool has_joined_ = false;
  bool is_over_ = false;
  MPI_Request barrier_ = MPI_REQUEST_NULL;
};

}  // namespace transom::detail
