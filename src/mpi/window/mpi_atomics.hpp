/// \file
/// Atomics through a window. Remote addresses are offsets in the target's share of it.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/window/window.hpp"

#include <transom/dma/detail/transfer.hpp>

namespace transom::detail {

/// One rank's share of a window.
struct RmaTarget {
  const Window& window;
  int rank;

  [[nodiscard]] MPI_Aint at(std::uintptr_t offset) const noexcept {
    return static_cast<MPI_Aint>(window.displacement(rank) + offset);
  }
};

/// Starts combining a packed source of less than 2 GiB. It is complete after a flush. A
/// destination with indices has no other axis.
void accumulate_by_mpi(const RmaTarget& target, const CopyPlan& plan, Operation operation);

/// Blocks, and returns the bits that the element held.
[[nodiscard]] std::uint64_t update_by_mpi(const Team& team, const RmaTarget& target,
                                          std::uintptr_t element, const AtomicOp& how);

}  // namespace transom::detail
