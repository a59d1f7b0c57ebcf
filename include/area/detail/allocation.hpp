/// \file
/// What the inline code of buffers needs to know of an area.
#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/checks.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace transom::detail {

class AreaImpl;
class Window;

/// A run of ranks around this one that are on the shared route. Empty once the area is closed.
struct DirectRanks {
  unsigned first = 0;
  unsigned count = 0;
};

struct AreaInfo : AreaBase {
  int rank = 0;
  int size = 0;
};

/// One rank's share of an allocation.
struct RankExtent {
  std::size_t offset = 0;  ///< In bytes, from the start of that rank's share of the window.
  std::size_t count = 0;   ///< In elements.
};

/// A block of a window, with every rank's part of it. Its last owner on this rank drops the block.
struct TRANSOM_EXPORT Allocation : BufferBase {
  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] const AreaInfo& head() const noexcept {
    return static_cast<const AreaInfo&>(*area_base);
  }

  [[nodiscard]] const RankExtent& part(int rank) const noexcept {
    return parts.empty() ? own : parts[static_cast<std::size_t>(rank)];
  }

  /// Where the part of `rank` is. Throws if there is no such rank, or if it is another's and the
  /// area is closed.
  [[nodiscard]] GlobalPtr ptr(int rank) const {
    const unsigned nearby = static_cast<unsigned>(rank) - direct->first;
    if (nearby >= direct->count) [[unlikely]] {
      const std::uintptr_t base = direct_base(rank);
      return {base + part(rank).offset, this, base != 0 ? area_base : nullptr, rank,
              base != 0 && rank == head().rank};
    }
    return {direct_bases[nearby] + part(rank).offset, this, area_base, rank, rank == head().rank};
  }

  /// Where the window's share of `rank` begins, or 0 if that rank is not on the shared route.
  [[nodiscard]] std::uintptr_t direct_base(int rank) const;

  /// The part of a rank on this node, whatever its route.
  [[nodiscard]] std::uintptr_t mapped(int rank) const;

  [[nodiscard]] MPI_Win native_window() const;
  [[nodiscard]] MPI_Aint displacement(int rank) const;

  const DirectRanks* direct = nullptr;
  const std::uintptr_t* direct_bases = nullptr;  ///< The window's, from `direct->first` on.
  RankExtent own;
  std::vector<RankExtent> parts;    ///< Every rank's; empty if they all equal `own`.
  const Window* window = nullptr;   ///< Valid while the area is open; null on a device.
  std::optional<std::size_t> slot;  ///< The block's number in the area's ledger, if it has one.
  std::shared_ptr<AreaImpl> area;

  /// This rank's base in the window, and what keeps that memory once the area is closed.
  std::uintptr_t own_base = 0;
  std::shared_ptr<const void> keep_alive;  ///< On a device, the device area.
};

}  // namespace transom::detail
