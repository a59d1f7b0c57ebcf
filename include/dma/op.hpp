#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace transom {

/// How `Engine::accumulate` and `Engine::all_reduce` combine elements. The bitwise operations take
/// integers only, complex numbers take only `sum`, and sums of integers wrap around.
enum class Op : std::uint8_t { sum, min, max, bit_and, bit_or, bit_xor };

namespace detail {

/// What `fetch_add` and `compare_exchange` work on.
template <class T>
concept AtomicInteger =
    std::integral<T> && !std::is_const_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

template <class T>
concept Complex = std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// What `accumulate` and `all_reduce` work on.
template <class T>
concept Accumulable =
    AtomicInteger<T> || std::same_as<T, float> || std::same_as<T, double> || Complex<T>;

}  // namespace detail
}  // namespace transom
