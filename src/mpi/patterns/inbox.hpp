#pragma once

#include "core/util/arithmetic.hpp"
#include "core/util/byte_buffer.hpp"
#include "core/util/shards.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <list>
#include <mutex>
#include <span>

namespace transom::detail {

/// Copies of the items that have come to a mailbox, until an exchange handles them. Any thread may
/// `add`, and the rest is for the mailbox's.
class Inbox {
 public:
  struct Items {
    int from = 0;
    std::span<std::byte> bytes;
    ByteBuffer storage;
  };

  explicit Inbox(std::size_t alignment) noexcept : alignment_(alignment) {}

  void add(int from, std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) spare_.emplace_back();
    Items& items = spare_.front();
    items.storage.truncate(0);
    const std::uintptr_t room = address_of(items.storage.extend(bytes.size() + alignment_));
    items.from = from;
    items.bytes = {to_pointer(align_up(room, alignment_)), bytes.size()};
    std::ranges::copy(bytes, items.bytes.begin());
    waiting_.splice(waiting_.end(), spare_, spare_.begin());
    most_waiting_ = std::max(most_waiting_, waiting_.size());
  }

  /// The oldest, which stay where they are until `pop`. Null if there are none.
  [[nodiscard]] const Items* front() {
    const std::scoped_lock lock(mutex_);
    return waiting_.empty() ? nullptr : &waiting_.front();
  }

  void pop() noexcept {
    const std::scoped_lock lock(mutex_);
    spare_.splice(spare_.begin(), waiting_, waiting_.begin());
  }

  /// Keeps only as many spare buffers as it has needed at once since the last call.
  void trim() noexcept {
    const std::scoped_lock lock(mutex_);
    while (spare_.size() > most_waiting_) spare_.pop_back();
    most_waiting_ = waiting_.size();
  }

 private:
  std::size_t alignment_;
  SpinLock mutex_;
  std::list<Items> waiting_;
  std::list<Items> spare_;  // as a new buffer costs page faults
  std::size_t most_waiting_ = 0;
};

}  // namespace transom::detail
