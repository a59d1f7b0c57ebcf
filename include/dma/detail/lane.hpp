#pragma once

#include <transom/dma/request.hpp>
#include <transom/layout/detail/region.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace transom::detail {

/// Room that a channel has set aside for further puts like the last: of the same size, to the same
/// buffer and rank, and not adjacent. The engine fills it inline, with a 4-byte address and the
/// data of each. The channel closes it, by clearing `buffer`, before it does anything else.
struct Lane {
  template <std::size_t Bytes>
  [[nodiscard, gnu::always_inline]] bool append(const Place& to, const std::byte* data) noexcept {
    constexpr std::size_t entry = sizeof(std::uint32_t) + Bytes;
    const auto address = static_cast<std::uint32_t>(to.address);
    std::byte* const room = next;
    if (to.owner != buffer || to.rank != rank || Bytes != bytes || room == end ||
        to.address == last_end || to.address != address || buffer == nullptr) {
      return false;
    }
    next = room + entry;
    last_end = to.address + Bytes;
    std::memcpy(room, &address, sizeof address);
    std::memcpy(room + sizeof address, data, Bytes);
    return true;
  }

  const Owner* buffer = nullptr;
  int rank = 0;
  std::size_t bytes = 0;
  std::byte* next = nullptr;
  std::byte* end = nullptr;
  std::uintptr_t last_end = 0;
  Ticket ticket = 0;
  std::uint64_t channel = 0;
};

}  // namespace transom::detail
