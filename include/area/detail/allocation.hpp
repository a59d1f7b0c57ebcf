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

/// The consecutive ranks around this one that are on the shared route. Closing the area empties it.
struct DirectRanks {
  unsigned first = 0;
  unsigned count = 0;
  unsigned known = 0;  ///< The area's size if no other rank is on that route, and otherwise 0.
};

struct AreaInfo : AreaBase {
  int rank = 0;
  int size = 0;
};

/// One rank's part of an allocation.
struct RankExtent {
  std::size_t offset = 0;  ///< In bytes, from the start of that rank's segment of the window.
  std::size_t count = 0;   ///< In elements.
};

/// A block of a window, with every rank's part of it. Destroying it frees the block on this rank.
struct TRANSOM_EXPORT Allocation : BufferBase {
  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] const AreaInfo& area_info() const noexcept {
    return static_cast<const AreaInfo&>(*area_base);
  }

  [[nodiscard]] const RankExtent& part(int rank) const noexcept {
    return parts.empty() ? own : parts[static_cast<std::size_t>(rank)];
  }

  /// The location of the part of `rank`. Throws if there is no such rank, or if it is another rank
  /// and the area is closed.
  [[nodiscard]] GlobalPtr ptr(int rank) const {
    const unsigned nearby = static_cast<unsigned>(rank) - direct->first;
    if (static_cast<unsigned>(rank) >= direct->known && nearby >= direct->count) [[unlikely]] {
      const std::uintptr_t base = direct_base(rank);
      return {base + part(rank).offset, this, base != 0 ? area_base : nullptr, rank,
              base != 0 && rank == area_info().rank};
    }
    // A mask, as no processor can predict whether a random rank is on this node.
    const std::uintptr_t if_near = std::uintptr_t{0} - (nearby < direct->count ? 1 : 0);
    return {(direct_bases[nearby & if_near] & if_near) + part(rank).offset, this,
            to_pointer<const AreaBase>(address_of(area_base) & if_near), rank,
            rank == area_info().rank};
  }

  /// The address of the window's segment on `rank`, or 0 if that rank is not on the shared route.
  [[nodiscard]] std::uintptr_t direct_base(int rank) const;

  /// The address of the part of a rank on this node, whatever its route.
  [[nodiscard]] std::uintptr_t mapped(int rank) const;

  [[nodiscard]] MPI_Win native_window() const;
  [[nodiscard]] MPI_Aint displacement(int rank) const;

  const DirectRanks* direct = nullptr;
  const std::uintptr_t* direct_bases = nullptr;  ///< `direct_base` of each rank in `direct`.
  std::size_t element_size = 0;
  RankExtent own;
  std::vector<RankExtent> parts;    ///< One for each rank, or empty if they all equal `own`.
  const Window* window = nullptr;   ///< Valid while the area is open; null on a device.
  std::optional<std::size_t> slot;  ///< The block's index in the DeferredFreeTable, if it has one.
  std::shared_ptr<AreaImpl> area;

  /// This rank's base in the window, and the owner that keeps it mapped once the area is closed.
  std::uintptr_t own_base = 0;
  std::shared_ptr<const void> keep_alive;  ///< For device memory, this is the device area.
};

}  // namespace transom::detail
