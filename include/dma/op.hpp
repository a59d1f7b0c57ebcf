#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace transom {

/// How `Engine::accumulate` combines an element with the one at the target. The bitwise operations
/// take integers only, and sums of integers wrap around.
enum class Op : std::uint8_t { sum, min, max, bit_and, bit_or, bit_xor };

namespace detail {

/// What `fetch_add` and `compare_exchange` work on.
template <class T>
concept AtomicInteger =
    std::integral<T> && !std::is_const_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// What `accumulate` works on.
template <class T>
concept Accumulable = AtomicInteger<T> || std::same_as<T, float> || std::same_as<T, double>;

}  // namespace detail
}  // namespace transom
