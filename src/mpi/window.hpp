#pragma once

#include "mpi/handles.hpp"
#include "mpi/segment.hpp"
#include "mpi/team.hpp"

#include <cstddef>
#include <optional>

namespace transom::detail {

/// A segment that buffers are carved from, and the MPI window through which the whole team reaches
/// it. On one node that is the segment's own. Building and destroying one are collective.
class Window {
 public:
  Window(const Team& team, const SegmentSize& size);

  [[nodiscard]] const Segment& segment() const noexcept { return segment_; }

  /// The window over the whole team, in a lock-all epoch.
  [[nodiscard]] MPI_Win handle() const noexcept { return epoch_.get(); }

  /// Where a rank's share begins in `handle()`.
  [[nodiscard]] std::size_t displacement(int rank) const noexcept {
    return across_nodes_ ? 0 : segment_.displacement(static_cast<std::size_t>(rank));
  }

  /// How many of MPI's windows this takes.
  [[nodiscard]] std::size_t handle_count() const noexcept { return across_nodes_ ? 2 : 1; }

 private:
  Segment segment_;
  std::optional<WindowPermit> permit_;
  Win across_nodes_;
  Epoch epoch_;
};

}  // namespace transom::detail
