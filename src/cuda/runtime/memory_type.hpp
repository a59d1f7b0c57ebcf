/// \file
/// The kinds of memory that a side of a copy can be in.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/window/window.hpp"

#include <cstdint>

namespace transom::detail::gpu {

enum class MemoryType : std::uint8_t {
  device,    ///< Or managed memory.
  pinned,    ///< The device reaches it at the host's address.
  pageable,  ///< Only the host reaches it.
  transient  ///< Pageable, and gone when the call returns.
};

/// What CUDA knows of a range of the application's memory.
struct PointerInfo {
  MemoryType memory_type;
  int device = -1;  ///< The device that owns it, if the host cannot read it.
};

[[nodiscard]] PointerInfo examine(const CopyPlan::Bounds& range);

/// Returns the type of one rank's share of a window's segment. The first call tries to pin it.
[[nodiscard]] MemoryType pin_share(const Window& window, std::size_t node_rank);

}  // namespace transom::detail::gpu
