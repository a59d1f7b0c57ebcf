#pragma once

#include "mpi/threads.hpp"

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

namespace transom::detail {

/// Which thread has last used each engine of an area. Any thread may call it.
class Drivers {
 public:
  /// One engine's, taken at first by the thread that builds it.
  class Seat {
   public:
    explicit Seat(Drivers& drivers);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    void take() noexcept { thread_.store(this_thread_id(), std::memory_order_relaxed); }

   private:
    friend Drivers;
    Drivers& drivers_;
    std::atomic<ThreadId> thread_ = this_thread_id();
  };

  /// Adds a thread for each engine.
  void list_into(std::vector<ThreadId>& threads) const;

 private:
  mutable std::mutex mutex_;
  std::vector<const Seat*> seats_;
};

/// Whether a thread that is not `stuck` may yet use one of the engines that have these `drivers`.
[[nodiscard]] bool may_others_drive(std::span<const ThreadId> drivers,
                                    std::span<const ThreadId> stuck);

}  // namespace transom::detail
