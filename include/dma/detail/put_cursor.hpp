#pragma once

#include <transom/dma/request.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace transom::detail {

/// Space that a channel has reserved in its open batch for more puts like the last one: of the same
/// size, and to the same buffer and rank. The engine appends each put inline, as a 4-byte address
/// and the data, so the channel opens it only for a buffer whose addresses all fit. It closes the
/// cursor, by clearing `bytes`, before it does anything else.
///
/// Another thread's fence may close the cursor too. That thread runs a memory barrier on all
/// threads of the process between its store to `bytes` and its load of `next`, so `append` needs
/// only a compiler barrier.
struct PutCursor {
  /// Its stores set its speed, so it makes as few as it can.
  template <std::size_t Bytes>
  [[nodiscard, gnu::always_inline]] bool append(const GlobalPtr& to,
                                                const std::byte* data) noexcept {
    const auto address = static_cast<std::uint32_t>(to.address);
    std::byte* const room = next.load(std::memory_order_relaxed);
    next.store(nullptr, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Without the hints, compilers guess that two words differ, and jump back and forth.
    if (__builtin_expect(bytes.load(std::memory_order_relaxed) == Bytes, true) &&
        __builtin_expect(to.rank == rank, true) && __builtin_expect(to.buffer == buffer, true) &&
        room != end) [[likely]] {
      std::memcpy(room + sizeof address, data, Bytes);
      std::memcpy(room, &address, sizeof address);
      next.store(room + sizeof address + Bytes, std::memory_order_release);
      return true;
    }
    next.store(room, std::memory_order_release);
    return false;
  }

  std::atomic<std::uint32_t> bytes = 0;  ///< Of each put.
  int rank = 0;
  std::atomic<std::byte*> next = nullptr;  ///< Null during an `append`.
  const BufferBase* buffer = nullptr;
  std::byte* end = nullptr;
  Request request;  ///< What each appended put returns.
};

}  // namespace transom::detail
