#pragma once

#include <transom/dma/request.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace transom::detail {

/// Space that a channel has reserved in its open batch for more puts like the last one: of the same
/// size, to the same buffer and rank, and not adjacent. The engine appends each put inline, as a
/// 4-byte address and the data. The channel closes the cursor, by clearing `key`, before it does
/// anything else.
///
/// Another thread's fence may close the cursor too. That thread runs a memory barrier on all
/// threads of the process between its store to `key` and its load of `is_appending`, so `append`
/// needs only a compiler barrier.
struct PutCursor {
  /// One word, so that one comparison covers both, and says that the cursor is open.
  [[nodiscard]] static constexpr std::uint64_t key_of(int rank, std::size_t bytes) noexcept {
    return std::uint64_t{bytes} << 32U | static_cast<std::uint32_t>(rank);
  }

  template <std::size_t Bytes>
  [[nodiscard, gnu::always_inline]] bool append(const GlobalPtr& to,
                                                const std::byte* data) noexcept {
    constexpr std::size_t entry = sizeof(std::uint32_t) + Bytes;
    const auto address = static_cast<std::uint32_t>(to.address);
    is_appending.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Without the hints, compilers guess that two words differ, and jump back and forth.
    const bool fits =
        __builtin_expect(key.load(std::memory_order_relaxed) == key_of(to.rank, Bytes), true) &&
        __builtin_expect(to.buffer == buffer, true) && next != end && to.address != last_end &&
        __builtin_expect(to.address == address, true);
    if (fits) [[likely]] {
      std::byte* const room = std::exchange(next, next + entry);
      last_end = to.address + Bytes;
      std::memcpy(room, &address, sizeof address);
      std::memcpy(room + sizeof address, data, Bytes);
    }
    is_appending.store(false, std::memory_order_release);
    return fits;
  }

  std::atomic<std::uint64_t> key = 0;
  std::atomic<bool> is_appending = false;
  const BufferBase* buffer = nullptr;
  std::byte* next = nullptr;
  std::byte* end = nullptr;
  std::uintptr_t last_end = 0;
  Request request;  ///< What each appended put returns.
};

}  // namespace transom::detail
