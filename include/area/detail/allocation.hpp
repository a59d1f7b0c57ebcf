/// \file
/// What the inline code of buffers needs to know of an area.
#pragma once

#include <transom/layout/detail/region.hpp>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace transom::detail {

class AreaState;
class Window;

struct AreaHead : Domain {
  int rank = 0;
  int size = 0;
  /// A run of ranks around this one that are on the shared route. Empty once the area is closed.
  unsigned first_direct = 0;
  unsigned direct_count = 0;

  [[nodiscard]] bool is_all_direct() const noexcept {
    return direct_count == static_cast<unsigned>(size);
  }
};

/// One rank's share of an allocation.
struct Part {
  std::size_t offset = 0;  ///< In bytes, from the start of that rank's share of the window.
  std::size_t count = 0;   ///< In elements.
};

/// A block of a window, with every rank's part of it. Its last owner on this rank drops the block.
struct Allocation : Owner {
  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] const AreaHead& head() const noexcept {
    return static_cast<const AreaHead&>(*domain);
  }

  [[nodiscard]] const Part& part(int rank) const noexcept {
    return parts.empty() ? own : parts[static_cast<std::size_t>(rank)];
  }

  /// Where the part of `rank` is. Throws if there is no such rank, or the area is closed.
  [[nodiscard]] Place place(int rank) const {
    const unsigned nearby = static_cast<unsigned>(rank) - head().first_direct;
    if (nearby >= head().direct_count) [[unlikely]] {
      const std::uintptr_t base = direct_base(rank);
      return {base + part(rank).offset, this, base != 0 ? domain : nullptr, rank, false};
    }
    return {direct_bases[nearby] + part(rank).offset, this, domain, rank, rank == head().rank};
  }

  /// Where the window's share of `rank` begins, or 0 if that rank is not on the shared route.
  [[nodiscard]] std::uintptr_t direct_base(int rank) const;

  /// The part of a rank on this node, whatever its route.
  [[nodiscard]] std::uintptr_t mapped(int rank) const;

  [[nodiscard]] MPI_Win native_window() const;
  [[nodiscard]] MPI_Aint displacement(int rank) const;

  const std::uintptr_t* direct_bases = nullptr;  ///< The window's, from `first_direct` on.
  Part own;
  std::vector<Part> parts;  ///< Every rank's; empty if they all equal `own`.
  std::size_t element_size = 0;
  Window* window = nullptr;  ///< Valid while the area is open.
  std::size_t slot = 0;      ///< The block's number in the area's ledger.
  std::shared_ptr<AreaState> area;
};

/// Throws InvalidState for a default-constructed or moved-from `what`.
[[noreturn]] void throw_empty(const char* what);

}  // namespace transom::detail
