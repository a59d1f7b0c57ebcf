#pragma once

#include "mpi/handles.hpp"
#include "mpi/team.hpp"

#include <transom/layout/detail/region.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// One of the MPI windows that a process may hold. MPICH crashes at about 2,000 windows and
/// communicators, so the library stops well short of that.
class WindowPermit {
 public:
  static constexpr std::size_t limit = 768;

  /// Throws OutOfMemory if none is left.
  WindowPermit();
  WindowPermit(const WindowPermit&) = delete;
  WindowPermit& operator=(const WindowPermit&) = delete;
  ~WindowPermit();
};

/// The size of one rank's share of a new segment.
struct SegmentSize {
  std::size_t needed = 0;
  /// Further blocks of `needed` bytes, or of a page, are added up to this if memory is plentiful.
  std::size_t wanted = 0;
  std::size_t alignment = 1;

  /// If given, it is called with the share before that is touched, and may throw.
  std::function<void(std::span<std::byte>)> prepare{};
};

/// Memory with a share for each rank of a node, all mapped into all of them: one
/// `MPI_Win_allocate_shared`. Building and destroying one are collective over the whole team.
class Segment {
 public:
  /// Throws OutOfMemory on every rank if any node has no room for what is needed. Ranks that ask
  /// alike get alike. The contents are unspecified.
  Segment(const Team& team, const SegmentSize& size);

  [[nodiscard]] std::span<std::byte> own() const noexcept { return own_; }

  /// Where the share of each of the team's `neighbours()` begins in this process.
  [[nodiscard]] std::span<const std::uintptr_t> bases() const noexcept { return bases_; }

  [[nodiscard]] std::span<std::byte> share(std::size_t neighbour) const noexcept {
    return {to_pointer(bases_[neighbour]), extents_[neighbour].bytes};
  }

  /// The window over the node, and where a neighbour's share begins in it.
  [[nodiscard]] MPI_Win window() const noexcept { return win_.get(); }
  [[nodiscard]] std::size_t displacement(std::size_t neighbour) const noexcept {
    return extents_[neighbour].padding;
  }

 private:
  struct Extent {
    std::size_t padding;
    std::size_t bytes;
  };

  std::optional<WindowPermit> permit_;
  Win win_;
  std::span<std::byte> own_;
  std::vector<std::uintptr_t> bases_;
  std::vector<Extent> extents_;
};

/// Collective. Has `create` make a window over `comm`, and sets it to return errors. Throws on
/// every rank of the team if that fails on any.
template <class Create>
[[nodiscard]] Win make_window(const Team& team, MPI_Comm comm, const char* call, Create&& create) {
  MPI_Win raw = MPI_WIN_NULL;
  const int code = create(&raw);
  Win win;
  // One that only some ranks have can never be freed.
  if (!team.has_any_failed(comm, code, call)) *win.out() = raw;
  team.together([&] {
    check(code, call);
    TRANSOM_MPI(MPI_Win_set_errhandler, raw, MPI_ERRORS_RETURN);
  });
  return win;
}

}  // namespace transom::detail
