/// \file
/// The kernels that combine a source into a destination. vector.hpp explains the linkage.
#pragma once

#include "core/copy/kernels/kernels.hpp"
#include "core/copy/kernels/vector.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/prefetch.hpp"

#include <type_traits>

namespace transom::detail {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

/// Calls `loop` with a T, and a function that combines two of those, or two vectors of them. Only
/// comparisons tell signed integers from unsigned, whose sums wrap around.
template <class T, class Loop>
[[gnu::always_inline]] inline void with_op(Op op, Loop loop) {
  if (op == Op::min) return loop(T(), [](auto held, auto by) { return by < held ? by : held; });
  if (op == Op::max) return loop(T(), [](auto held, auto by) { return by > held ? by : held; });
  const auto sum = [](auto held, auto by) { return held + by; };
  if constexpr (std::is_floating_point_v<T>) {
    loop(T(), sum);
  } else if constexpr (std::is_signed_v<T>) {
    with_op<std::make_unsigned_t<T>>(op, loop);
  } else {
    if (op == Op::sum) loop(T(), sum);
    if (op == Op::bit_and) loop(T(), [](auto held, auto by) { return held & by; });
    if (op == Op::bit_or) loop(T(), [](auto held, auto by) { return held | by; });
    if (op == Op::bit_xor) loop(T(), [](auto held, auto by) { return held ^ by; });
  }
}

template <class Loop>
[[gnu::always_inline]] inline void with_operation(Operation operation, Loop loop) {
  switch (operation.type) {
    case DataType::int32: return with_op<std::int32_t>(operation.op, loop);
    case DataType::uint32: return with_op<std::uint32_t>(operation.op, loop);
    case DataType::int64: return with_op<std::int64_t>(operation.op, loop);
    case DataType::uint64: return with_op<std::uint64_t>(operation.op, loop);
    case DataType::float32: return with_op<float>(operation.op, loop);
    case DataType::float64: return with_op<double>(operation.op, loop);
    case DataType::opaque: return;
  }
}

template <class T, class Combine>
[[gnu::always_inline]] inline void combine_one(std::byte* to, const std::byte* from, Combine op) {
  store<T>(to, op(load<T>(to), load<T>(from)));
}

template <std::size_t Width, class T, class Combine>
[[gnu::always_inline]] inline void combine_run(std::byte* to, const std::byte* from,
                                               std::size_t bytes, Combine op) {
  std::size_t done = 0;
  if (bytes >= 16 * Width) {  // as a store across two cache lines costs as much as two
    const std::size_t head = (0 - reinterpret_cast<std::uintptr_t>(to)) % Width;
#pragma GCC unroll 1
    for (; done < head; done += sizeof(T)) combine_one<T>(to + done, from + done, op);
  }
#pragma GCC unroll 4
  for (; done + Width <= bytes; done += Width) {
    combine_one<Vector<Width, T>>(to + done, from + done, op);
  }
#pragma GCC unroll 1
  for (; done < bytes; done += sizeof(T)) combine_one<T>(to + done, from + done, op);
}

/// It reads `axis` by fields, as a copy's wide loads would stall on the caller's fresh stores.
template <std::size_t Width, class T, class Combine>
[[gnu::noinline]] void combine_runs(std::byte* to, const std::byte* from, const Stride& axis,
                                    std::size_t run, Combine op) {
  const std::ptrdiff_t to_stride = axis.to;
  const std::ptrdiff_t from_stride = axis.from;
  for (std::size_t i = 0, count = axis.count; i < count; ++i) {
    combine_run<Width, T>(at(to, i, to_stride), at(from, i, from_stride), run, op);
  }
}

template <std::size_t Width>
void combine_strided(std::byte* to, const std::byte* from, const Stride& axis, std::size_t run,
                     Operation operation) {
  with_operation(operation,
                 [&]<class T>(T, auto op) { combine_runs<Width, T>(to, from, axis, run, op); });
}

template <class T, class Index, class Combine>
[[gnu::noinline]] void combine_at_indices(std::byte* to, const std::byte* from,
                                          const std::byte* indices, const IndexedRuns how,
                                          Combine op, Cold cold) {
  constexpr std::size_t ahead = 32;
  constexpr std::size_t values_ahead = 4 * kib;  // the processor's own prefetch stops at each page
  constexpr Constant<std::ptrdiff_t{sizeof(T)}> dense;
  const auto element = [&](std::size_t i, auto pitch) {
    return at_index(to, load<Index>(indices + i * sizeof(Index)), pitch);
  };
  std::size_t i = 0;
  const auto combine_elements = [&](auto pitch, auto stride) {
#pragma GCC unroll 4
    for (; i + ahead < how.count; ++i) {
      prefetch_to_write(element(i + ahead, pitch));
      combine_one<T>(element(i, pitch), at(from, i, stride), op);
    }
  };
  const auto combine_values = [&] {
    constexpr std::size_t group = 8;
    for (std::size_t line = 0; line < values_ahead && line < how.count * sizeof(T);
         line += cache_line)
      prefetch(from + line, 0);
    for (; i + group <= how.count; i += group) {
      prefetch(from + i * sizeof(T), values_ahead);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < group; ++k)
        combine_one<T>(element(i + k, dense), from + (i + k) * sizeof(T), op);
    }
  };
  if (how.run == sizeof(T) && how.pitch == dense && how.stride == dense) {
    cold == Cold::values ? combine_values() : combine_elements(dense, dense);
  } else if (how.run == sizeof(T)) {
    combine_elements(how.pitch, how.stride);
  }
  for (; i < how.count; ++i)
    combine_run<16, T>(element(i, how.pitch), at(from, i, how.stride), how.run, op);
}

inline void combine_indexed(std::byte* to, const std::byte* from, const std::byte* indices,
                            const IndexedRuns& how, Operation operation, Cold cold) {
  with_operation(operation, [&]<class T>(T, auto op) {
    how.index_width == sizeof(std::uint32_t)
        ? combine_at_indices<T, std::uint32_t>(to, from, indices, how, op, cold)
        : combine_at_indices<T, std::uint64_t>(to, from, indices, how, op, cold);
  });
}

}  // namespace
}  // namespace transom::detail
