#pragma once

#include "core/util/arithmetic.hpp"
#include "core/util/byte_buffer.hpp"
#include "core/util/shards.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/patterns/buffer_use.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <list>
#include <mutex>
#include <span>

namespace transom::detail {

/// The items that have come to a mailbox, until an exchange handles them. Any thread may add some,
/// and the rest is for one thread at a time.
class Inbox {
 public:
  struct Items {
    int from = 0;
    std::span<std::byte> bytes;
    RequestSet receives;  ///< Which must be complete before the bytes are used.
    ByteBuffer storage;
  };

  explicit Inbox(std::size_t alignment) noexcept : alignment_(alignment) {}

  void add(int from, std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    std::memcpy(append(from, bytes.size()).bytes.data(), bytes.data(), bytes.size());
  }

  /// Adds items that follow in messages of their own.
  void receive(const Envelope& from, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    Items& items = append(from.rank, bytes);
    for_each_message(items.bytes,
                     [&](std::span<std::byte> piece) { items.receives.receive(piece, from); });
  }

  /// The oldest, which stay where they are until `pop`. Null if there are none.
  [[nodiscard]] Items* front() {
    const std::scoped_lock lock(mutex_);
    return waiting_.empty() ? nullptr : &waiting_.front();
  }

  void pop() noexcept {
    const std::scoped_lock lock(mutex_);
    spare_.splice(spare_.begin(), waiting_, waiting_.begin());
  }

  /// Drops all but the items that MPI may still be writing. Returns whether none is left.
  bool clear() noexcept {
    const std::scoped_lock lock(mutex_);
    spare_.clear();
    waiting_.remove_if([](const Items& items) { return items.receives.empty(); });
    return waiting_.empty();
  }

  /// Call it after each exchange.
  void trim() noexcept {
    const std::scoped_lock lock(mutex_);
    std::size_t capacity = 0;
    for (const auto* const list : {&waiting_, &spare_}) {
      for (const Items& items : *list) capacity += items.storage.capacity();
    }
    if (use_.end_exchange(capacity)) spare_.clear();
  }

 private:
  Items& append(int from, std::size_t bytes) {
    if (spare_.empty()) spare_.emplace_back();
    Items& items = spare_.front();
    items.storage.truncate(0);
    const std::uintptr_t room = address_of(items.storage.extend(bytes + alignment_));
    items.from = from;
    items.bytes = {to_pointer(align_up(room, alignment_)), bytes};
    waiting_.splice(waiting_.end(), spare_, spare_.begin());
    use_.add(bytes);
    return items;
  }

  std::size_t alignment_;
  SpinLock mutex_;
  std::list<Items> waiting_;
  std::list<Items> spare_;
  BufferUse use_;
};

}  // namespace transom::detail
