#include "mpi/window/mpi_atomics.hpp"

#include "mpi/runtime/datatypes.hpp"
#include "mpi/window/flush.hpp"

#include <limits>
#include <unordered_set>
#include <utility>

namespace transom::detail {
namespace {

template <class Bits, class Flush>
Bits update_as(const RmaTarget& target, std::uintptr_t element, const AtomicOp& how, Flush flush) {
  const auto operand = static_cast<Bits>(how.operand);
  const auto expected = static_cast<Bits>(how.expected.value_or(0));
  Bits held = 0;
  if (how.expected) {
    TRANSOM_MPI(MPI_Compare_and_swap, &operand, &expected, &held, mpi_type(how.type), target.rank,
                target.at(element), target.window.handle());
  } else {
    TRANSOM_MPI(MPI_Fetch_and_op, &operand, &held, mpi_type(how.type), target.rank,
                target.at(element), MPI_SUM, target.window.handle());
  }
  flush();
  return held;
}

template <class T>
T combined(T held, T value, Op op) {
  switch (op) {
    case Op::min: return std::min(held, value);
    case Op::max: return std::max(held, value);
    case Op::bit_and: return held & value;
    case Op::bit_or: return held | value;
    case Op::bit_xor: return held ^ value;
    case Op::sum: break;
  }
  return held + value;
}

/// Emulates what MPI would get wrong by compare-and-swap, at a round trip or two for each element.
template <class T>
void accumulate_by_swaps(const RmaTarget& target, const CopyPlan& plan, Op op) {
  const auto flush = [&] { TRANSOM_MPI(MPI_Win_flush, target.rank, target.window.handle()); };
  for_each_element<T>(plan, [&](std::uintptr_t element, T value) {
    // The first guess is one that any value changes, unless that value changes nothing at all.
    T guess = op == Op::min || op == Op::bit_and ? std::numeric_limits<T>::max() : 0;
    for (T wanted = 0; (wanted = combined(guess, value, op)) != guess;) {
      const T held = update_as<T>(target, element, {data_type_of<T>(), wanted, guess}, flush);
      if (std::exchange(guess, held) == held) return;
    }
  });
}

/// Calls `visit` with parts of a plan, none of which names an element twice, as MPI forbids that.
template <class Visit>
void without_repeats(const CopyPlan& plan, Visit visit) {
  if (!plan.start(destination).indices || plan.axes().empty()) return visit(plan);
  std::unordered_set<std::uintptr_t> seen;
  std::size_t first = 0;
  for_each_run(plan, [&](std::uintptr_t to, std::uintptr_t /*from*/) {
    if (seen.insert(to).second) return;
    visit(plan.part(0, first, seen.size()));
    first += seen.size();
    seen = {to};
  });
  visit(plan.part(0, first, seen.size()));
}

}  // namespace

void accumulate_by_mpi(const RmaTarget& target, const CopyPlan& plan, Operation operation) {
  const DataType type = operation.type;
  const Op op = operation.op;
  const bool is_faulty = target.window.faults().botches_integers && type < DataType::float32;
  const bool is_unsigned = type == DataType::uint32 || type == DataType::uint64;
  const bool needs_swaps = op == Op::min || op == Op::max
                               ? is_unsigned && (is_faulty || !mpi_compares_unsigned())
                               : op != Op::sum && is_faulty && size_of(type) == 8;
  if (needs_swaps) {
    return size_of(type) == 4 ? accumulate_by_swaps<std::uint32_t>(target, plan, op)
                              : accumulate_by_swaps<std::uint64_t>(target, plan, op);
  }
  const auto accumulate = [&](const CopyPlan& piece) {
    const MpiLayout remote(piece, destination, mpi_type(type), size_of(type));
    TRANSOM_MPI(MPI_Accumulate, to_pointer(piece.start(source).origin),
                static_cast<int>(piece.bytes() / size_of(type)), mpi_type(type), target.rank,
                target.at(piece.start(destination).origin), remote.count(), remote.type(),
                mpi_op(op), target.window.handle());
  };
  plan.for_each_piece(is_faulty ? 32 * size_of(type) : SIZE_MAX,
                      [&](const CopyPlan& piece) { without_repeats(piece, accumulate); });
}

std::uint64_t update_by_mpi(const Team& team, const RmaTarget& target, std::uintptr_t element,
                            const AtomicOp& how) {
  const auto flush = [&] {
    or_end_job(uncancellable, [&] { flush_window(team, target.window.probed(target.rank)); });
  };
  return size_of(how.type) == sizeof(std::uint32_t)
             ? update_as<std::uint32_t>(target, element, how, flush)
             : update_as<std::uint64_t>(target, element, how, flush);
}

}  // namespace transom::detail
