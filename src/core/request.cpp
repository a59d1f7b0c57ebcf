#include "core/trace.hpp"
#include "core/tracker.hpp"

#include <transom/dma/detail/chores.hpp>
#include <transom/dma/request.hpp>

#include <atomic>
#include <mutex>

namespace transom {

std::atomic<void (*)()> detail::chores = nullptr;

// A copy by loads and stores has no tracker. It is complete once the stores have left the core,
// which the fences here wait for.

bool Request::test() const {
  detail::make_progress();
  if (const auto tracker = detail::Tracker::find(tracker_)) {
    if (const std::scoped_lock lock(*tracker); !tracker->test(rank_, ticket_)) return false;
    tracker->report_refusal();
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return true;
}

void Request::wait() const {
  detail::make_progress();
  if (const auto tracker = detail::Tracker::find(tracker_)) {
    const detail::trace::Span span("wait for a request");
    std::unique_lock lock(*tracker);
    tracker->wait(rank_, ticket_);
    lock.unlock();
    tracker->report_refusal();
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Request::wait_source() const {
  detail::make_progress();
  if (const auto tracker = detail::Tracker::find(tracker_)) {
    const detail::trace::Span span("wait for a source");
    std::unique_lock lock(*tracker);
    tracker->wait_source(rank_, ticket_);
    lock.unlock();
    tracker->report_refusal();
  }
  std::atomic_thread_fence(std::memory_order_acquire);
}

}  // namespace transom
