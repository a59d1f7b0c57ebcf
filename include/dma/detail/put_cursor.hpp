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
/// 4-byte address and the data. The channel closes the cursor, by clearing `buffer`, before it does
/// anything else.
///
/// Another thread's fence may close the cursor too. That thread runs a memory barrier on all
/// threads of the process between its store to `buffer` and its load of `is_appending`, so `append`
/// needs only a compiler barrier.
struct PutCursor {
  template <std::size_t Bytes>
  [[nodiscard, gnu::always_inline]] bool append(const GlobalPtr& to,
                                                const std::byte* data) noexcept {
    constexpr std::size_t entry = sizeof(std::uint32_t) + Bytes;
    const auto address = static_cast<std::uint32_t>(to.address);
    is_appending.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const BufferBase* const open = buffer.load(std::memory_order_relaxed);
    const bool fits = to.buffer == open && open != nullptr && to.rank == rank && Bytes == bytes &&
                      next != end && to.address != last_end && to.address == address;
    if (fits) [[likely]] {
      std::byte* const room = std::exchange(next, next + entry);
      last_end = to.address + Bytes;
      std::memcpy(room, &address, sizeof address);
      std::memcpy(room + sizeof address, data, Bytes);
    }
    is_appending.store(false, std::memory_order_release);
    return fits;
  }

  std::atomic<const BufferBase*> buffer = nullptr;
  std::atomic<bool> is_appending = false;
  int rank = 0;
  std::size_t bytes = 0;
  std::byte* next = nullptr;
  std::byte* end = nullptr;
  std::uintptr_t last_end = 0;
  Request request;  ///< What each appended put returns.
};

}  // namespace transom::detail
