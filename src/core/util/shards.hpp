/// \file
/// State that is split by thread, so that threads which allocate at once share no cache line.
#pragma once

#include <transom/export.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <thread>

namespace transom::detail {

/// A lock that is held for a few instructions and is rarely contended. A mutex takes twice as long.
class SpinLock {
 public:
  void lock() noexcept {
    while (taken_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
        is_wanted_.store(true, std::memory_order_relaxed);
        std::this_thread::yield();
        is_wanted_.store(false, std::memory_order_relaxed);
      }
  }

  /// It gives way to a thread that waits in `lock`, which a polling loop would otherwise starve.
  [[nodiscard]] bool try_lock() noexcept {
    return !is_wanted_.load(std::memory_order_relaxed) &&
           !taken_.exchange(true, std::memory_order_acquire);
  }

  void unlock() noexcept { taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> taken_ = false;
  std::atomic<bool> is_wanted_ = false;
};

inline constexpr std::size_t shard_count = 32;

/// Assigns a thread the first of the shards that have the fewest threads. A new thread therefore
/// inherits what an ended thread has cached there.
class ShardAssignment {
 public:
  ShardAssignment() noexcept {
    const std::scoped_lock lock(lock_);
    index_ = static_cast<std::size_t>(std::ranges::min_element(threads_) - threads_.begin());
    ++threads_[index_];
  }
  ShardAssignment(const ShardAssignment&) = delete;
  ShardAssignment& operator=(const ShardAssignment&) = delete;
  ~ShardAssignment() {
    const std::scoped_lock lock(lock_);
    --threads_[index_];
  }

  [[nodiscard]] std::size_t index() const noexcept { return index_; }

 private:
  static inline SpinLock lock_;
  static inline std::array<std::size_t, shard_count> threads_{};
  std::size_t index_ = 0;
};

/// The calling thread's shard. The index outlives the assignment, because the destructors of other
/// thread-local objects may still free buffers.
[[nodiscard]] inline std::size_t own_shard() noexcept {
  TRANSOM_STATIC_TLS thread_local std::size_t own = shard_count;
  if (own == shard_count) [[unlikely]] {
    thread_local const ShardAssignment assignment;
    own = assignment.index();
  }
  return own;
}

}  // namespace transom::detail
