/// \file
/// Atomics on memory that this process has mapped.
#pragma once

#include "core/copy_plan.hpp"
#include "mpi/routes/transport.hpp"

#include <atomic>
#include <cstdint>

namespace transom::detail {

/// Combines the plan's source into its destination. They must not overlap.
void accumulate_atomically(const CopyPlan& plan, Scalar scalar, Op op);

/// Sequentially consistent, so that it can build a lock around puts and gets.
[[nodiscard]] std::uint64_t update_atomically(std::uintptr_t element, const Update& how);

/// Adds 1 to a Counter, and releases this thread's earlier loads and stores to its reader.
inline void increment(std::uintptr_t counter) noexcept {
  std::atomic_ref(to_pointer<Counter>(counter)->by_processor)
      .fetch_add(1, std::memory_order_release);
}

}  // namespace transom::detail
