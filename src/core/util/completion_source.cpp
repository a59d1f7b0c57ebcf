#include "core/util/completion_source.hpp"

#include "core/util/trace.hpp"

#include <transom/dma/detail/progress.hpp>

#include <deque>
#include <limits>
#include <mutex>
#include <utility>

namespace transom {
namespace detail {

/// Where requests find their source. A slot outlives its source, and is then reused with the next
/// generation. It fills a cache line, so that threads with their own engines share none.
struct alignas(64) CompletionSlot {
  SpinLock lock;
  std::uint32_t generation = 0;
  std::weak_ptr<CompletionSource> source;
  CompletionSlot* next_free = nullptr;
};

namespace {

class SlotPool {
 public:
  /// Never destroyed, as an engine or a request may have static storage.
  static SlotPool& instance() {
    static auto* const pool = new SlotPool;
    return *pool;
  }

  CompletionSlot& acquire() {
    const std::scoped_lock lock(mutex_);
    return free_ != nullptr ? *std::exchange(free_, free_->next_free) : slots_.emplace_back();
  }

  void release(CompletionSlot& slot) noexcept {
    const std::scoped_lock pool_lock(mutex_);
    const std::scoped_lock slot_lock(slot.lock);
    slot.source.reset();
    // A slot is retired before its generations would repeat.
    if (++slot.generation == std::numeric_limits<std::uint32_t>::max()) return;
    slot.next_free = std::exchange(free_, &slot);
  }

 private:
  std::mutex mutex_;
  std::deque<CompletionSlot> slots_;
  CompletionSlot* free_ = nullptr;
};

}  // namespace

CompletionSource::CompletionSource()
    : slot_(SlotPool::instance().acquire()), generation_(slot_.generation) {}

CompletionSource::~CompletionSource() { SlotPool::instance().release(slot_); }

void CompletionSource::publish(const std::shared_ptr<CompletionSource>& source) noexcept {
  const std::scoped_lock lock(source->slot_.lock);
  source->slot_.source = source;
}

std::shared_ptr<CompletionSource> CompletionSource::find(CompletionSlot& slot,
                                                         std::uint32_t generation) noexcept {
  const std::scoped_lock lock(slot.lock);
  return slot.generation == generation ? slot.source.lock() : nullptr;
}

}  // namespace detail

std::atomic<void (*)()> detail::progress_step = nullptr;
TRANSOM_STATIC_TLS __thread std::uint32_t detail::calls_until_progress = 1;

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
