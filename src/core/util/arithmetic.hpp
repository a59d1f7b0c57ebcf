#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace transom::detail {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t largest_alignment = 1024 * mib;

[[nodiscard]] constexpr std::size_t divide_up(std::size_t value, std::size_t unit) noexcept {
  return (value + unit - 1) / unit;
}

/// The next multiple of `alignment`, which is a power of two.
[[nodiscard]] constexpr std::size_t align_up(std::size_t value, std::size_t alignment) noexcept {
  return (value + alignment - 1) & ~(alignment - 1);
}

/// `std::bit_width`, whose result is signed in some standard libraries and unsigned in others.
[[nodiscard]] constexpr std::size_t bits_in(std::size_t value) noexcept {
  return static_cast<std::size_t>(std::bit_width(value));
}

[[nodiscard]] constexpr std::size_t magnitude(std::ptrdiff_t value) noexcept {
  return value < 0 ? 0 - static_cast<std::size_t>(value) : static_cast<std::size_t>(value);
}

/// The product of `unit` and `factors`, or nothing if it or a factor exceeds PTRDIFF_MAX.
[[nodiscard]] constexpr std::optional<std::size_t> checked_product(
    std::span<const std::size_t> factors, std::size_t unit = 1) noexcept {
  constexpr std::size_t limit = PTRDIFF_MAX;
  bool overflow = false;
  bool zero = false;
  for (const std::size_t factor : factors) {
    if (factor > limit) return std::nullopt;
    zero |= factor == 0;
    overflow |= __builtin_mul_overflow(unit, factor, &unit);
  }
  if (zero) return 0;
  if (overflow || unit > limit) return std::nullopt;
  return unit;
}

/// How much an allocator should grow for a block of `bytes`, when it holds `blocks` blocks in
/// `capacity` bytes. Growing by half keeps the number of steps logarithmic. But a small block after
/// a few huge ones must not cost half of those, so the result is capped at `blocks` times `bytes`.
[[nodiscard]] constexpr std::size_t growth_for(std::size_t bytes, std::size_t capacity,
                                               std::size_t blocks) noexcept {
  const std::size_t as_many_again = checked_product(std::array{bytes, blocks}).value_or(SIZE_MAX);
  return std::max(bytes, std::min(capacity / 2, as_many_again));
}

}  // namespace transom::detail
