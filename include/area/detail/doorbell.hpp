#pragma once

#include <transom/export.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace transom::detail {

/// Lets threads of any process on the node sleep until a store to shared memory. It lives in that
/// memory, and starts zeroed.
///
/// A waiter calls `arm`, looks once more for the store, and then calls `sleep`. The other side
/// stores and then calls `ring`. Either the waiter sees the store, or the ring ends its sleep.
class TRANSOM_EXPORT Doorbell {
 public:
  using Ticket = std::uint32_t;

  /// Wakes all sleepers, and is only a load unless the bell is armed. The store before it must be
  /// sequentially consistent, or be followed by `fence`.
  void ring() noexcept {
    if (const Ticket seen = state_.load(); seen % 2 != 0) [[unlikely]] {
      wake(seen);
    }
  }

  /// A sequentially consistent fence. One serves any number of stores and rings.
  static void fence() noexcept {
#if defined(__x86_64__)
    asm volatile("lock orl $0, (%%rsp)" ::: "memory", "cc");  // Clang would use the slower mfence
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  }

  [[nodiscard]] Ticket arm() noexcept;

  /// Returns when the bell has rung since the ticket was drawn, after `limit`, or on an interrupt.
  void sleep(Ticket ticket, std::chrono::nanoseconds limit) noexcept;

 private:
  [[gnu::cold]] void wake(Ticket seen) noexcept;

  // Odd while it is armed. It only counts up, so arming it again does not renew an old ticket.
  std::atomic<Ticket> state_ = 0;
};

}  // namespace transom::detail
