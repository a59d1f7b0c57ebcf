/// \file
/// The compiler's portable vectors, for the kernels.
///
/// Each file that includes this is compiled for another instruction set. The linker must not merge
/// their code, so all of it has internal linkage and calls no inline function from elsewhere.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace transom::detail {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): see above

template <class Lane, std::size_t Bytes>
struct VectorOf {
  using Type [[gnu::vector_size(Bytes)]] = Lane;
};

template <std::size_t Bytes, class Lane = long long>
using Vector = typename VectorOf<Lane, Bytes>::Type;

template <class T>
[[gnu::always_inline]] inline T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

/// A stride that the compiler knows.
template <auto Value>
using Constant = std::integral_constant<decltype(Value), Value>;

template <class Byte>
[[gnu::always_inline]] inline Byte* at(Byte* base, std::size_t steps, std::ptrdiff_t stride) {
  return base + static_cast<std::ptrdiff_t>(steps) * stride;
}

/// The same for an index from a list. With a null base, the list holds addresses.
template <class Byte>
[[gnu::always_inline]] inline Byte* at_index(Byte* base, std::size_t index, std::ptrdiff_t pitch) {
  const auto address =
      reinterpret_cast<std::uintptr_t>(base) + index * static_cast<std::uintptr_t>(pitch);
  return reinterpret_cast<Byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The address need not be valid.
[[gnu::always_inline]] inline void prefetch(const std::byte* base, std::ptrdiff_t distance) {
  const auto address =
      reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(distance);
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// An aligned store, which is non-temporal if the processor has such stores.
template <class V>
[[gnu::always_inline]] inline void stream(std::byte* to, const V& value) {
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 64) return _mm512_stream_si512(reinterpret_cast<V*>(to), value);
#endif
#ifdef __AVX2__
  if constexpr (sizeof(V) == 32) return _mm256_stream_si256(reinterpret_cast<V*>(to), value);
#endif
  store(to, value);
}

/// Orders streamed stores before later ones, which a release alone does not do.
[[gnu::always_inline]] inline void end_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

/// Lane `i` of the result is lane `Pick[i]` of `a` followed by `b`.
template <std::size_t... Pick, class V>
[[gnu::always_inline]] inline V shuffle(const V& a, const V& b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick...);
#else
  return __builtin_shuffle(a, b, V{Pick...});
#endif
}

}  // namespace
}  // namespace transom::detail
