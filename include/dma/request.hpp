#pragma once

#include <transom/dma/detail/progress.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <atomic>
#include <cstdint>

namespace transom {

namespace detail {

struct CompletionSlot;

/// Numbers the requests of one CompletionSource. 0 means a request that is already complete.
using SequenceNumber = std::uint64_t;

}  // namespace detail

/// A small, trivially copyable handle for one put, get or accumulate. You need not wait for it.
///
/// A request may outlive its engine, but one thread must not use it while another uses that engine.
/// A default-constructed request is complete.
class TRANSOM_EXPORT Request {
 public:
  Request() = default;

  /// Whether the request is complete, as after `wait()`. Makes progress on it.
  [[nodiscard]] bool test() const {
    detail::make_progress();
    if (slot_ != nullptr && !test_pending()) return false;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return true;
  }

  /// Returns once a put's data is in the target's memory and its source may be reused, or a get's
  /// data has arrived.
  void wait() const {
    detail::make_progress();
    if (slot_ != nullptr) wait_pending();
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  /// Returns once a put's source may be overwritten. For a get, the same as `wait()`.
  void wait_source() const {
    detail::make_progress();
    if (slot_ != nullptr) wait_pending_source();
    std::atomic_thread_fence(std::memory_order_acquire);
  }

 private:
  friend detail::Access;
  Request(detail::CompletionSlot* slot, std::uint32_t generation, int rank,
          detail::SequenceNumber sequence) noexcept
      : slot_(slot), sequence_(sequence), generation_(generation), rank_(rank) {}

  Request(const Request& other, int rank) noexcept
      : Request(other.slot_, other.generation_, rank, other.sequence_) {}

  /// Null for a request that was complete when its call returned.
  [[nodiscard]] detail::CompletionSlot* const& inside() const noexcept { return slot_; }

  // A copy by loads and stores has no slot. It is complete once the stores have left the core,
  // which the fences above wait for.
  [[nodiscard]] bool test_pending() const;
  void wait_pending() const;
  void wait_pending_source() const;

  // The slot is not owned, because a reference count would double the cost of a put.
  detail::CompletionSlot* slot_ = nullptr;
  detail::SequenceNumber sequence_ = 0;
  std::uint32_t generation_ = 0;
  int rank_ = 0;
};

}  // namespace transom
