/// \file
/// State that is split by thread, so that threads which allocate at once share no cache line.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <thread>

namespace transom::detail {

/// For a few instructions, and almost never contended. A mutex takes twice as long.
class SpinLock {
 public:
  void lock() noexcept {
    while (taken_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() noexcept { taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> taken_ = false;
};

inline constexpr std::size_t shard_count = 32;

/// Threads get them in turn.
[[nodiscard]] inline std::size_t own_shard() noexcept {
  static std::atomic<std::size_t> threads = 0;
  [[gnu::tls_model("initial-exec")]] thread_local std::size_t own = shard_count;
  if (own == shard_count) [[unlikely]] {
    own = threads++ % shard_count;
  }
  return own;
}

}  // namespace transom::detail
