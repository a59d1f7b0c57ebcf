#pragma once

#include <transom/export.hpp>

#include <atomic>

namespace transom::detail {

/// A lock that the processes of a node share, and hold for microseconds without calling anything.
/// It starts as zeroed memory. It has no queue, as ranks that share a core would then wait for one
/// that is not running.
class TRANSOM_EXPORT RankLock {
 public:
  void lock() noexcept {
    if (is_taken_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }

  void unlock() noexcept { is_taken_.store(false, std::memory_order_release); }

  /// For the holder, between two pieces of long work: lets a waiting thread go first.
  void give_way() noexcept;

 private:
  void wait_and_lock() noexcept;

  std::atomic<bool> is_taken_;
  std::atomic<bool> is_wanted_;
};

}  // namespace transom::detail
