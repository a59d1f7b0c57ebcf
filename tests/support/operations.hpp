/// \file
/// Every Op on every type that has it, and what it should give.
#pragma once

#include <transom/dma/op.hpp>

#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace transom::test {

template <class T>
T result_of(Op op, T held, T given) {
  if constexpr (std::is_integral_v<T>) {
    if (op == Op::bit_and) return held & given;
    if (op == Op::bit_or) return held | given;
    if (op == Op::bit_xor) return held ^ given;
  }
  if (op == Op::sum) return held + given;
  return op == Op::min ? std::min(held, given) : std::max(held, given);
}

/// Calls `visit(T(), op)`.
template <class Visit>
void for_each_operation(Visit visit) {
  const auto on = [&]<class T>(T zero) {
    for (const Op op : {Op::sum, Op::min, Op::max, Op::bit_and, Op::bit_or, Op::bit_xor}) {
      if (std::is_integral_v<T> || op <= Op::max) visit(zero, op);
    }
  };
  on(std::int32_t());
  on(std::uint32_t());
  on(std::int64_t());
  on(std::uint64_t());
  on(float());
  on(double());
}

}  // namespace transom::test
