#include "core/util/completion_source.hpp"
#include "core/util/trace.hpp"

#include <transom/dma/detail/progress.hpp>
#include <transom/dma/request.hpp>

#include <atomic>
#include <mutex>

namespace transom {

std::atomic<void (*)()> detail::progress_step = nullptr;
[[gnu::tls_model("initial-exec")]] __thread std::uint32_t detail::calls_until_progress = 1;

bool Request::test_pending() const {
  if (const auto source = detail::CompletionSource::find(*slot_, generation_)) {
    if (const std::scoped_lock lock(*source); !source->test(rank_, sequence_)) return false;
    source->throw_remote_error();
  }
  return true;
}

void Request::wait_pending() const {
  if (const auto source = detail::CompletionSource::find(*slot_, generation_)) {
    const detail::trace::Span span("wait for a request");
    std::unique_lock lock(*source);
    source->wait(rank_, sequence_);
    lock.unlock();
    source->throw_remote_error();
  }
}

void Request::wait_pending_source() const {
  if (const auto source = detail::CompletionSource::find(*slot_, generation_)) {
    const detail::trace::Span span("wait for a source");
    std::unique_lock lock(*source);
    source->wait_source(rank_, sequence_);
    lock.unlock();
    source->throw_remote_error();
  }
}

}  // namespace transom
