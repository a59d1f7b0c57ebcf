#include "core/util/completion_source.hpp"
#include "core/util/trace.hpp"

#include <transom/dma/detail/progress.hpp>
#include <transom/dma/request.hpp>

#include <atomic>
#include <mutex>

namespace transom {

std::atomic<void (*)()> detail::chores = nullptr;
[[gnu::tls_model("initial-exec")]] __thread std::uint32_t detail::calls_until_chores = 1;

bool Request::test_tracked() const {
  if (const auto tracker = detail::Tracker::find(tracker_)) {
    if (const std::scoped_lock lock(*tracker); !tracker->test(rank_, ticket_)) return false;
    tracker->report_refusal();
  }
  return true;
}

void Request::wait_tracked() const {
  if (const auto tracker = detail::Tracker::find(tracker_)) {
    const detail::trace::Span span("wait for a request");
    std::unique_lock lock(*tracker);
    tracker->wait(rank_, ticket_);
    lock.unlock();
    tracker->report_refusal();
  }
}

void Request::wait_tracked_source() const {
  if (const auto tracker = detail::Tracker::find(tracker_)) {
    const detail::trace::Span span("wait for a source");
    std::unique_lock lock(*tracker);
    tracker->wait_source(rank_, ticket_);
    lock.unlock();
    tracker->report_refusal();
  }
}

}  // namespace transom
