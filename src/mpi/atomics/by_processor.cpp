#include "mpi/atomics/by_processor.hpp"

#include <atomic>
#include <functional>
#include <type_traits>

namespace transom::detail {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;  // a flush, signal or fence orders them

template <class T, class Combine>
void combine_each(const CopyPlan& plan, Combine combine) {
  static_assert(std::atomic_ref<T>::is_always_lock_free, "processes share these atomics");
  for_each_element<T>(plan, [combine](std::uintptr_t element, T value) {
    combine(std::atomic_ref(*to_pointer<T>(element)), value);
  });
}

template <class T, class Beats>
void keep_best(const CopyPlan& plan, Beats beats) {
  combine_each<T>(plan, [beats](std::atomic_ref<T> element, T value) {
    T held = element.load(relaxed);
    while (beats(value, held) && !element.compare_exchange_weak(held, value, relaxed)) {
    }
  });
}

template <class T>
void accumulate_as(const CopyPlan& plan, Op op) {
  using Ref = std::atomic_ref<T>;
  if (op == Op::sum) combine_each<T>(plan, [](Ref to, T value) { to.fetch_add(value, relaxed); });
  if (op == Op::min) keep_best<T>(plan, std::less<>());
  if (op == Op::max) keep_best<T>(plan, std::greater<>());
  if constexpr (std::is_integral_v<T>) {
    if (op == Op::bit_and)
      combine_each<T>(plan, [](Ref to, T bits) { to.fetch_and(bits, relaxed); });
    if (op == Op::bit_or) combine_each<T>(plan, [](Ref to, T bits) { to.fetch_or(bits, relaxed); });
    if (op == Op::bit_xor)
      combine_each<T>(plan, [](Ref to, T bits) { to.fetch_xor(bits, relaxed); });
  }
}

template <class Bits>
Bits update_as(std::uintptr_t address, const Update& how) {
  const std::atomic_ref element(*to_pointer<Bits>(address));
  if (!how.expected) return element.fetch_add(static_cast<Bits>(how.operand));
  auto held = static_cast<Bits>(*how.expected);
  element.compare_exchange_strong(held, static_cast<Bits>(how.operand));
  return held;
}

}  // namespace

void accumulate_by_processor(const CopyPlan& plan, Scalar scalar, Op op) {
  switch (scalar) {
    case Scalar::int32: return accumulate_as<std::int32_t>(plan, op);
    case Scalar::uint32: return accumulate_as<std::uint32_t>(plan, op);
    case Scalar::int64: return accumulate_as<std::int64_t>(plan, op);
    case Scalar::uint64: return accumulate_as<std::uint64_t>(plan, op);
    case Scalar::float32: return accumulate_as<float>(plan, op);
    case Scalar::float64: return accumulate_as<double>(plan, op);
  }
}

std::uint64_t update_by_processor(std::uintptr_t element, const Update& how) {
  return size_of(how.scalar) == sizeof(std::uint32_t) ? update_as<std::uint32_t>(element, how)
                                                      : update_as<std::uint64_t>(element, how);
}

}  // namespace transom::detail
