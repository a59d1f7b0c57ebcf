#pragma once

#include <transom/export.hpp>

#include <array>
#include <cstddef>
#include <cstring>

namespace transom::detail {

/// `memmove`, by the fastest kernel for this processor.
TRANSOM_EXPORT void move_bytes(std::byte* to, const std::byte* from, std::size_t bytes) noexcept;

/// Moves `Width` to `2 * Width` bytes as two words that may overlap.
template <std::size_t Width>
void move_ends(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  asm("" : "+r"(to), "+r"(from));  // or GCC warns about small arrays that never get here
  std::array<std::byte, Width> head;
  std::array<std::byte, Width> tail;
  std::memcpy(head.data(), from, Width);
  std::memcpy(tail.data(), from + bytes - Width, Width);
  std::memcpy(to, head.data(), Width);
  std::memcpy(to + bytes - Width, tail.data(), Width);
}

/// `memmove` of `count` elements, inline where they are few.
template <std::size_t ElementSize>
[[gnu::always_inline]] inline void move_elements(std::byte* to, const std::byte* from,
                                                 std::size_t count) noexcept {
  const std::size_t bytes = count * ElementSize;
  if (count == 1) {
    std::memmove(to, from, ElementSize);
  } else if (bytes >= 8 && bytes <= 16) {
    move_ends<8>(to, from, bytes);
  } else if (bytes > 16 && bytes <= 32) {
    move_ends<16>(to, from, bytes);
  } else {
    move_bytes(to, from, bytes);
  }
}

}  // namespace transom::detail
