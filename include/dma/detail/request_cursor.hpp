/// \file
/// The inline paths by which an engine appends a request of one element to a stream of them.
#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/request.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace transom::detail {

/// Room that the library has reserved for more requests like the last one: to the same buffer, and
/// with the same key. The key has the element's size too, as a heap's blocks of all types share one
/// buffer. The library closes the cursor before it does anything else.
///
/// Another thread's fence may close it too. That thread runs a memory barrier on all threads of the
/// process between its store to `key_` and its load of `next_`, so `append` needs only a compiler
/// barrier.
class RequestCursor {
 public:
  using Key = std::uint32_t;

  /// `room` is for a whole number of entries, and each append will stand for `request`.
  void open(Key key, const BufferBase& buffer, std::span<std::byte> room,
            const Request& request) noexcept {
    buffer_ = &buffer;
    end_ = room.data() + room.size();
    request_ = request;
    next_.store(room.data(), std::memory_order_relaxed);
    key_.store(key, std::memory_order_relaxed);
  }

  /// Both close it, and return where its entries end. The first is for the engine's thread, and the
  /// second for any other.
  [[nodiscard]] const std::byte* close() noexcept {
    key_.store(closed, std::memory_order_relaxed);
    return next_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] const std::byte* interrupt();

  [[nodiscard]] const Request& request() const noexcept { return request_; }

 protected:
  /// Calls `write` with room for an entry, if it takes one. Each store and each comparison here
  /// shows in the time of a request.
  template <class Write>
  [[nodiscard, gnu::always_inline]] bool append(Key key, const BufferBase* buffer,
                                                std::size_t entry_bytes, Write write) noexcept {
    std::byte* const room = next_.load(std::memory_order_relaxed);
    next_.store(nullptr, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Without the hints, compilers guess that two words differ, and jump back and forth.
    if (__builtin_expect(key_.load(std::memory_order_relaxed) == key, true) &&
        __builtin_expect(buffer == buffer_, true) && room != end_) [[likely]] {
      write(room);
      next_.store(room + entry_bytes, std::memory_order_release);
      return true;
    }
    next_.store(room, std::memory_order_release);
    return false;
  }

 private:
  static constexpr Key closed = 0;

  std::atomic<Key> key_ = closed;
  std::atomic<std::byte*> next_ = nullptr;  // null during an `append`
  const BufferBase* buffer_ = nullptr;
  std::byte* end_ = nullptr;
  Request request_;
};

/// Points into a channel's open batch, for puts of one size to one rank. An entry is a 4-byte
/// address and the data, so the channel opens it only for a buffer whose addresses all fit.
struct PutCursor : RequestCursor {
  /// Within these limits a key is unique, and takes one instruction to compute.
  static constexpr std::size_t most_bytes = 64;
  static constexpr int most_ranks = 1 << 24;

  [[nodiscard]] static constexpr Key key_of(int rank, std::size_t bytes) noexcept {
    return static_cast<Key>(bytes) * Key{most_ranks} + static_cast<Key>(rank);
  }

  template <std::size_t Extent>
  [[nodiscard, gnu::always_inline]] bool append(const GlobalPtr& to,
                                                std::span<const std::byte, Extent> data) noexcept {
    const auto address = static_cast<std::uint32_t>(to.address);
    const auto write = [address, data](std::byte* room) {
      std::memcpy(room + sizeof address, data.data(), data.size());
      std::memcpy(room, &address, sizeof address);
    };
    return data.size() <= most_bytes &&
           RequestCursor::append(key_of(to.rank, data.size()), to.buffer,
                                 sizeof address + data.size(), write);
  }
};

/// An `accumulate_value` that has yet to be sorted by rank.
template <std::size_t Bytes>
struct LoggedUpdate {
  std::uintptr_t address;
  std::array<std::byte, Bytes> value;
  int rank;
};

/// Points into an UpdateLog, for calls of `accumulate_value` with one operation, to any rank.
struct UpdateCursor : RequestCursor {
  [[nodiscard]] static constexpr Key key_of(Operation operation, std::size_t bytes) noexcept {
    return static_cast<Key>(bytes) << 16U | static_cast<Key>(operation.type) << 8U |
           static_cast<Key>(operation.op);
  }

  template <class T>
  [[nodiscard, gnu::always_inline]] bool append(const GlobalPtr& to, const T& value,
                                                Operation operation) noexcept {
    using Update = LoggedUpdate<sizeof(T)>;
    return RequestCursor::append(key_of(operation, sizeof(T)), to.buffer, sizeof(Update),
                                 [address = to.address, rank = to.rank, &value](std::byte* room) {
                                   Update& update = *to_pointer<Update>(address_of(room));
                                   std::memcpy(update.value.data(), &value, sizeof value);
                                   update.address = address;
                                   update.rank = rank;
                                 });
  }
};

}  // namespace transom::detail
