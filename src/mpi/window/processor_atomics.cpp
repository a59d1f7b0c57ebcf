#include "mpi/window/processor_atomics.hpp"

#include "core/copy/combine.hpp"
#include "core/util/arithmetic.hpp"

#include <atomic>
#include <functional>
#include <mutex>
#include <type_traits>

namespace transom::detail {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;  // a flush, signal or fence orders them

/// A long accumulate lets other atomics in after this much, which takes some microseconds.
constexpr std::size_t bytes_per_turn = 64 * kib;
constexpr std::size_t runs_per_turn = 2048;

/// Calls `visit` with a T, and with the function that combines a value into an element.
template <class T, class Visit>
void combine_as(Op op, Visit visit) {
  using Ref = std::atomic_ref<T>;
  static_assert(Ref::is_always_lock_free, "processes share these atomics");
  const auto keep_best = [](auto beats) {
    return [beats](Ref element, T value) {
      T held = element.load(relaxed);
      while (beats(value, held) && !element.compare_exchange_weak(held, value, relaxed)) {
      }
    };
  };
  const auto with = [&](auto combine) { visit(T(), combine); };
  if (op == Op::sum) with([](Ref to, T value) { to.fetch_add(value, relaxed); });
  if (op == Op::min) with(keep_best(std::less<>()));
  if (op == Op::max) with(keep_best(std::greater<>()));
  if constexpr (std::is_integral_v<T>) {
    if (op == Op::bit_and) with([](Ref to, T bits) { to.fetch_and(bits, relaxed); });
    if (op == Op::bit_or) with([](Ref to, T bits) { to.fetch_or(bits, relaxed); });
    if (op == Op::bit_xor) with([](Ref to, T bits) { to.fetch_xor(bits, relaxed); });
  }
}

template <class Visit>
void combine_as(DataType type, Op op, Visit visit) {
  switch (type) {
    case DataType::int32: return combine_as<std::int32_t>(op, visit);
    case DataType::uint32: return combine_as<std::uint32_t>(op, visit);
    case DataType::int64: return combine_as<std::int64_t>(op, visit);
    case DataType::uint64: return combine_as<std::uint64_t>(op, visit);
    case DataType::float32: return combine_as<float>(op, visit);
    case DataType::float64: return combine_as<double>(op, visit);
    case DataType::opaque: return;
  }
}

template <class Bits>
Bits update_as(std::uintptr_t address, const AtomicOp& how) {
  const std::atomic_ref element(*to_pointer<Bits>(address));
  if (!how.expected) return element.fetch_add(static_cast<Bits>(how.operand));
  auto held = static_cast<Bits>(*how.expected);
  element.compare_exchange_strong(held, static_cast<Bits>(how.operand));
  return held;
}

}  // namespace

void accumulate_by_processor(const CopyPlan& plan, Operation operation, RankLock* lock) {
  if (lock != nullptr) {
    const std::scoped_lock held(*lock);
    const std::size_t turn = std::min(bytes_per_turn, runs_per_turn * plan.run());
    return plan.for_each_piece(turn, [&](const CopyPlan& piece) {
      lock->give_way();
      combine(piece, operation);
    });
  }
  combine_as(operation.type, operation.op, [&]<class T>(T, auto combine) {
    for_each_element<T>(plan, [combine](std::uintptr_t element, T value) {
      combine(std::atomic_ref(*to_pointer<T>(element)), value);
    });
  });
}

void accumulate_by_processor(std::uintptr_t to, std::span<const std::byte> from,
                             Operation operation, RankLock* lock) {
  if (lock == nullptr) [[unlikely]] {
    const CopyPlan plan(to, address_of(from.data()), from.size(), size_of(operation.type));
    return accumulate_by_processor(plan, operation, lock);
  }
  const std::scoped_lock held(*lock);
  for (; from.size() > bytes_per_turn; to += bytes_per_turn, from = from.subspan(bytes_per_turn)) {
    combine(to_pointer(to), from.data(), bytes_per_turn, operation);
    lock->give_way();
  }
  combine(to_pointer(to), from.data(), from.size(), operation);
}

std::uint64_t update_by_processor(std::uintptr_t element, const AtomicOp& how, RankLock* lock) {
  const auto held = lock != nullptr ? std::unique_lock(*lock) : std::unique_lock<RankLock>();
  return size_of(how.type) == sizeof(std::uint32_t) ? update_as<std::uint32_t>(element, how)
                                                    : update_as<std::uint64_t>(element, how);
}

}  // namespace transom::detail
