#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/request.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace transom::detail {

/// An `accumulate_value` that has yet to be sorted by rank.
template <std::size_t Bytes>
struct LoggedUpdate {
  std::uintptr_t address;
  std::array<std::byte, Bytes> value;
  int rank;
};

/// Space in an UpdateLog for more calls of `accumulate_value` like the last one: with the same
/// operation and on the same buffer, but to any rank. It is opened and closed as a PutCursor is.
struct UpdateCursor {
  [[nodiscard]] static constexpr std::uint32_t key_of(Operation operation,
                                                      std::size_t bytes) noexcept {
    return static_cast<std::uint32_t>(bytes) << 16U |
           static_cast<std::uint32_t>(operation.type) << 8U |
           static_cast<std::uint32_t>(operation.op);
  }

  template <class T>
  [[nodiscard, gnu::always_inline]] bool append(const GlobalPtr& to, const T& value,
                                                Operation operation) noexcept {
    using Update = LoggedUpdate<sizeof(T)>;
    std::byte* const room = next.load(std::memory_order_relaxed);
    next.store(nullptr, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const bool is_alike = key.load(std::memory_order_relaxed) == key_of(operation, sizeof(T));
    if (__builtin_expect(is_alike, true) && __builtin_expect(to.buffer == buffer, true) &&
        room != end) [[likely]] {
      Update& update = *to_pointer<Update>(address_of(room));
      std::memcpy(update.value.data(), &value, sizeof value);
      update.address = to.address;
      update.rank = to.rank;
      next.store(room + sizeof(Update), std::memory_order_release);
      return true;
    }
    next.store(room, std::memory_order_release);
    return false;
  }

  std::atomic<std::uint32_t> key = 0;      ///< 0 while it is closed.
  std::atomic<std::byte*> next = nullptr;  ///< Null during an `append`.
  const BufferBase* buffer = nullptr;
  std::byte* end = nullptr;
  Request request;  ///< What each appended update returns, but for the rank.
};

}  // namespace transom::detail
