/// \file
/// How kernels combine two numbers.
#pragma once

#include "cuda/stream/kernel/strided_copy.hpp"

#include <cstring>
#include <type_traits>

namespace transom::detail::gpu {

template <class Word>
inline constexpr bool holds_a_number = sizeof(Word) == sizeof(float) ||
                                       sizeof(Word) == sizeof(double);

template <class Word>
using FloatingOf = std::conditional_t<sizeof(Word) == sizeof(float), float, double>;

template <class To, class From>
__device__ To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Combines two words that hold a `Number` each.
template <class Number, class Word>
__device__ Word combine_as(Update::Rule rule, Word held, Word by) {
  const auto left = same_bits<Number>(held);
  const auto right = same_bits<Number>(by);
  if (rule == Update::min) return right < left ? by : held;
  if (rule == Update::max) return right > left ? by : held;
  if constexpr (std::is_floating_point_v<Number>) {
    return same_bits<Word>(left + right);
  } else {
    if (rule == Update::sum) return held + by;  // which wraps around
    return rule == Update::bit_and ? held & by : rule == Update::bit_or ? held | by : held ^ by;
  }
}

/// The rule must not be `replace`.
template <class Word>
__device__ Word combine(Update update, Word held, Word by) {
  return update.is_floating ? combine_as<FloatingOf<Word>>(update.rule, held, by)
         : update.is_signed ? combine_as<std::make_signed_t<Word>>(update.rule, held, by)
                            : combine_as<Word>(update.rule, held, by);
}

/// The same in place, atomically for all GPUs. The GPU's own addition of floats flushes subnormal
/// numbers to zero, so it is used only where that cannot change the sum.
template <class Word>
__device__ void combine_atomically(Update update, Word& held, Word by) {
  using Bits = std::conditional_t<sizeof(Word) == sizeof(unsigned), unsigned, unsigned long long>;
  using Floating = FloatingOf<Word>;
  auto* const bits = reinterpret_cast<Bits*>(&held);
  const auto number = same_bits<Floating>(by);
  const bool is_tiny = sizeof(Word) == sizeof(float) && -0x1p-100F < number && number < 0x1p-100F;
  if (update.rule == Update::sum && !update.is_floating) {
    atomicAdd_system(bits, Bits{by});
  } else if (update.rule == Update::sum && !is_tiny) {
    atomicAdd_system(reinterpret_cast<Floating*>(&held), number);
  } else {
    for (Bits seen = *static_cast<volatile Bits*>(bits), expected = ~seen; seen != expected;) {
      expected = seen;
      seen = atomicCAS_system(bits, expected, Bits{combine<Word>(update, expected, by)});
    }
  }
}

}  // namespace transom::detail::gpu
