#include "mpi/sync/all_reduce.hpp"

#include "core/copy/combine.hpp"
#include "core/util/byte_buffer.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/messages.hpp"

#include <transom/error.hpp>

#include <bit>

namespace transom::detail {
namespace {

constexpr CallName all_reduce_call{"all_reduce"};
const CallNames names_of_reductions{all_reduce_call};

/// A long reduction goes a piece at a time, which bounds its memory and keeps it in the cache.
constexpr std::size_t reduced_at_once = 512 * kib;

/// What all ranks must agree on.
struct ReductionShape {
  std::uint64_t op : 8;
  std::uint64_t type : 3;
  std::uint64_t is_complex : 1;
  std::uint64_t count : 52;
};

std::string describe_reduction(std::uint64_t word) {
  constexpr std::array types{"int32_t", "uint32_t", "int64_t", "uint64_t", "float", "double"};
  constexpr std::array ops{"sum", "min", "max", "bit_and", "bit_or", "bit_xor"};
  const auto shape = std::bit_cast<ReductionShape>(word);
  return concat(std::uint64_t{shape.count}, " of ", shape.is_complex != 0 ? "complex " : "",
                types.at(shape.type), " by ",
                shape.op < ops.size() ? ops.at(shape.op) : "an unknown operation");
}

/// Ranks halve the array between them until each has combined one part, and then gather the parts.
/// Those beyond a power of two first give their whole array to another rank.
void reduce_by_halving(const Team& team, std::span<std::byte> elements, Operation operation,
                       std::byte* scratch) {
  using Bytes = std::span<std::byte>;
  const auto exchange = [&](int rank, Bytes out, Bytes in) {
    RequestSet both;
    or_end_job(uncancellable, [&] {
      if (!in.empty()) both.receive(in, {team.comm(), rank, long_reduction_tag});
      if (!out.empty()) both.send(out, {team.comm(), rank, long_reduction_tag});
    });
    team.wait_to_the_end("the other ranks in all_reduce", [&] { return both.are_complete(); });
  };
  const auto exchange_and_combine = [&](int rank, Bytes out, Bytes kept) {
    exchange(rank, out, {scratch, kept.size()});
    combine(kept.data(), scratch, kept.size(), operation);
  };
  const auto halve = [&](const auto& self, Bytes part, int distance) -> void {
    if (distance == 0) return;
    const std::size_t middle = part.size() / 16 * 8;
    Bytes kept = part.first(middle);
    Bytes given = part.subspan(middle);
    if ((team.rank() & distance) != 0) std::swap(kept, given);
    exchange_and_combine(team.rank() ^ distance, given, kept);
    self(self, kept, distance / 2);
    exchange(team.rank() ^ distance, kept, given);
  };

  const auto halving = static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size())));
  if (team.rank() >= halving) {
    exchange(team.rank() - halving, elements, {});
    return exchange(team.rank() - halving, {}, elements);
  }
  const bool stands_in = team.rank() < team.size() - halving;
  if (stands_in) exchange_and_combine(team.rank() + halving, {}, elements);
  halve(halve, elements, halving / 2);
  if (stands_in) exchange(team.rank() + halving, elements, {});
}

}  // namespace

void all_reduce(const Team& team, CheckedCollectives& collectives, std::span<std::byte> elements,
                std::size_t element_size, Operation operation) {
  struct Terms {
    MinMax shape;
    std::uint64_t hindrance;  // in one word, to leave room for the elements
  };
  enum : std::uint64_t { none, interruptible, wrong_thread_of_rank_0 };
  if (team.spans_nodes()) team.require_mpi("all_reduce across nodes");
  if (!operation.applies_to(element_size)) elements = {};
  const bool is_short = elements.size() <= CheckedCollectives::most_combined<Terms>;
  const ReductionShape shape{static_cast<std::uint8_t>(operation.op),
                             static_cast<std::uint8_t>(operation.type) & 7U,
                             element_size != size_of(operation.type),
                             elements.size() / element_size & ((std::uint64_t{1} << 52U) - 1)};
  ByteBuffer scratch;
  if (!is_short) scratch.extend(std::min(elements.size(), reduced_at_once));

  Terms terms{MinMax(std::bit_cast<std::uint64_t>(shape)),
              is_interruptible() ? interruptible : none};
  if (!is_short && !team.may_enter_mpi())
    terms.hindrance = wrong_thread_of_rank_0 + static_cast<std::uint64_t>(team.rank());
  const std::span result = collectives.allreduce(
      all_reduce_call, terms, is_short ? elements : elements.first(0), operation);
  if (!terms.shape.all_equal()) {
    throw InvalidArgument(concat("all_reduce takes the same count, type and operation on all ranks",
                                 ", but one gave ", describe_reduction(terms.shape.least()),
                                 ", and another ", describe_reduction(terms.shape.most())));
  }
  if (is_short) {
    std::ranges::copy(result, elements.begin());
    return;
  }
  if (terms.hindrance >= wrong_thread_of_rank_0) {
    throw InvalidState(
        concat("on rank ", terms.hindrance - wrong_thread_of_rank_0, ": all_reduce of more than ",
               CheckedCollectives::most_combined<Terms>, " bytes needs MPI, but ", thread_rule));
  }
  if (terms.hindrance == interruptible) collectives.barrier(all_reduce_call);  // as in commit_max
  for (std::size_t done = 0; done < elements.size(); done += reduced_at_once) {
    reduce_by_halving(team,
                      elements.subspan(done, std::min(elements.size() - done, reduced_at_once)),
                      operation, scratch.data());
  }
}

}  // namespace transom::detail
