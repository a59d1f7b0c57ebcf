#pragma once

#include "mpi/comm/collectives.hpp"
#include "mpi/comm/segment.hpp"
#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/own_pages.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// One of the MPI windows that a process may hold. MPICH crashes at about 2,000 windows and
/// communicators, so the library stops well short of that.
class WindowQuota {
 public:
  static constexpr std::size_t limit = 768;

  /// Throws OutOfMemory if none is left.
  WindowQuota();
  WindowQuota(const WindowQuota&) = delete;
  WindowQuota& operator=(const WindowQuota&) = delete;
  ~WindowQuota();
};

/// A segment that all ranks of a node map, from one `MPI_Win_allocate_shared`. Building and
/// destroying one are collective over the whole team.
class TRANSOM_EXPORT ShmSegment final : public Segment {
 public:
  /// Throws as `grant` does.
  ShmSegment(const Team& team, const SegmentRequest& size);
  ~ShmSegment() override;

  [[nodiscard]] std::span<std::byte> share(std::size_t node_rank) const noexcept override {
    return {to_pointer(bases_[node_rank]), extents_[node_rank].bytes};
  }

  void discard(std::span<std::byte> range) const noexcept override;

  /// The window over the node, and where a rank's share begins in it.
  [[nodiscard]] MPI_Win window() const noexcept { return win_.get(); }
  [[nodiscard]] std::size_t displacement(std::size_t node_rank) const noexcept {
    return extents_[node_rank].padding;
  }

 private:
  struct Extent {
    std::size_t padding;
    std::size_t bytes;
  };

  void make_own(const Team& team, std::span<std::byte> by_mpi, std::size_t alignment);

  std::optional<WindowQuota> quota_;
  Win win_;
  std::optional<SharedOverlay> overlay_;
  std::vector<Extent> extents_;
};

/// Collective. Has `create` make a window over `comm`, and sets it to return errors. Throws on
/// every rank of the team if that fails on any.
template <class Create>
[[nodiscard]] Win make_window(const Team& team, MPI_Comm comm, const char* call, Create&& create) {
  MPI_Win raw = MPI_WIN_NULL;
  const int code = (MpiCall(), create(&raw));
  // A window that only some ranks have can never be freed, so it is leaked.
  Win win(has_any_failed(team, comm, code, call) ? MPI_WIN_NULL : raw);
  all_or_none(team, [&] {
    check(code, call);
    TRANSOM_MPI(MPI_Win_set_errhandler, raw, MPI_ERRORS_RETURN);
  });
  return win;
}

}  // namespace transom::detail
