#include "mpi/sync/rank_lock.hpp"

#include "mpi/runtime/backoff.hpp"

namespace transom::detail {

void RankLock::wait_and_lock() noexcept {
  Backoff backoff;
  do {
    while (is_taken_.load(std::memory_order_relaxed)) {
      if (!is_wanted_.load(std::memory_order_relaxed))
        is_wanted_.store(true, std::memory_order_relaxed);
      static_cast<void>(backoff.pause());
    }
  } while (is_taken_.exchange(true, std::memory_order_acquire));
  is_wanted_.store(false, std::memory_order_relaxed);
}

/// It waits only for as long as a thread that is running needs to notice.
void RankLock::give_way() noexcept {
  if (!is_wanted_.load(std::memory_order_relaxed)) return;
  unlock();
  for (int turn = 0; turn < 32 && !is_taken_.load(std::memory_order_relaxed); ++turn)
    Backoff::relax();
  lock();
}

}  // namespace transom::detail
