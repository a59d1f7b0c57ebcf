#include "mpi/atomics/by_mpi.hpp"

#include "mpi/datatypes.hpp"
#include "mpi/flush.hpp"

#include <limits>
#include <utility>

namespace transom::detail {
namespace {

template <class Bits, class Flush>
Bits update_as(const Share& target, std::uintptr_t element, const Update& how, Flush flush) {
  const auto operand = static_cast<Bits>(how.operand);
  const auto expected = static_cast<Bits>(how.expected.value_or(0));
  Bits held = 0;
  if (how.expected) {
    TRANSOM_MPI(MPI_Compare_and_swap, &operand, &expected, &held, mpi_type(how.scalar), target.rank,
                target.at(element), target.window.handle());
  } else {
    TRANSOM_MPI(MPI_Fetch_and_op, &operand, &held, mpi_type(how.scalar), target.rank,
                target.at(element), MPI_SUM, target.window.handle());
  }
  flush();
  return held;
}

/// An unsigned minimum or maximum by compare-and-swap, at a round trip or two for each element.
template <class T>
void keep_best(const Share& target, const CopyPlan& plan, Op op) {
  const auto flush = [&] { TRANSOM_MPI(MPI_Win_flush, target.rank, target.window.handle()); };
  for_each_element<T>(plan, [&](std::uintptr_t element, T value) {
    T guess = op == Op::min ? std::numeric_limits<T>::max() : 0;
    while (op == Op::min ? value < guess : value > guess) {
      const T held = update_as<T>(target, element, {scalar_of<T>(), value, guess}, flush);
      if (std::exchange(guess, held) == held) return;
    }
  });
}

}  // namespace

void accumulate_by_mpi(const Share& target, const CopyPlan& plan, Scalar scalar, Op op) {
  if (!mpi_can(scalar, op)) {
    return scalar == Scalar::uint32 ? keep_best<std::uint32_t>(target, plan, op)
                                    : keep_best<std::uint64_t>(target, plan, op);
  }
  const Typed sums(plan, destination, mpi_type(scalar), size_of(scalar));
  TRANSOM_MPI(MPI_Accumulate, to_pointer(plan.start(source).origin),
              static_cast<int>(plan.bytes() / size_of(scalar)), mpi_type(scalar), target.rank,
              target.at(plan.start(destination).origin), sums.count(), sums.type(), mpi_op(op),
              target.window.handle());
}

std::uint64_t update_by_mpi(const Team& team, const Share& target, std::uintptr_t element,
                            const Update& how) {
  const auto flush = [&] {
    prepare_to_flush(team, target.rank, target.window.handle());
    TRANSOM_MPI(MPI_Win_flush, target.rank, target.window.handle());
  };
  return size_of(how.scalar) == sizeof(std::uint32_t)
             ? update_as<std::uint32_t>(target, element, how, flush)
             : update_as<std::uint64_t>(target, element, how, flush);
}

}  // namespace transom::detail
