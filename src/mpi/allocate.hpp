#pragma once

#include "mpi/area_state.hpp"

#include <transom/area/buffer_options.hpp>

#include <memory>

namespace transom::detail {

/// What one rank asks of a collective allocation.
struct Order {
  Collective collective;
  std::size_t count;
  std::size_t element_size;
  std::size_t element_alignment;
  BufferOptions options;
};

/// Collective. Two rounds of agreement in the usual case: one on the sizes, and one to say that the
/// memory is zeroed.
[[nodiscard]] std::shared_ptr<const Allocation> allocate(const std::shared_ptr<AreaState>& area,
                                                         const Order& order);

}  // namespace transom::detail
