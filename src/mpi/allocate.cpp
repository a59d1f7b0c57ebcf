#include "mpi/allocate.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace transom::detail {
namespace {

constexpr std::size_t largest_alignment = 1024 * mib;

struct Ballot {
  Objection invalid;
  Spread bytes;
  Consensus element_size;
  std::uint64_t alignment;
};

/// What is wrong with an order, as far as this rank alone can tell.
std::exception_ptr fault_in(const Order& order) {
  const auto name = [&] {
    return order.options.name.empty() ? "" : concat(" (buffer \"", order.options.name, "\")");
  };
  if (!checked_product({&order.count, 1}, order.element_size)) {
    return std::make_exception_ptr(InvalidArgument(
        concat("cannot allocate ", as_given(order.count), " elements of ", order.element_size,
               " bytes", name(), ": the count is negative, or the size overflows")));
  }
  if (!std::has_single_bit(order.options.alignment) ||
      order.options.alignment > largest_alignment) {
    return std::make_exception_ptr(InvalidArgument(
        concat("an alignment of ", as_given(order.options.alignment), name(),
               " is not a power of two of at most ", bytes_text(largest_alignment))));
  }
  return nullptr;
}

void check_agreement(const Order& order, const Ballot& outcome) {
  if (!outcome.element_size.unanimous()) {
    const auto [small, small_rank] = outcome.element_size.least();
    const auto [large, large_rank] = outcome.element_size.most();
    throw InvalidArgument(concat("rank ", small_rank, " allocates elements of ", small,
                                 " bytes, but rank ", large_rank, " of ", large,
                                 ". All ranks must allocate the same type"));
  }
  if (order.collective == Collective::signals && !outcome.bytes.unanimous()) {
    throw InvalidArgument(concat("ranks asked for as few as ",
                                 outcome.bytes.least() / sizeof(Counter),
                                 " signals and as many as ", outcome.bytes.most() / sizeof(Counter),
                                 ". All must ask for the same number"));
  }
}

std::vector<Part> gather_parts(Fabric& fabric, Collective collective, const Part& own) {
  std::vector<Part> parts(static_cast<std::size_t>(fabric.team.size()));
  std::vector<std::uint64_t> words(2 * parts.size());
  const auto rank = static_cast<std::size_t>(fabric.team.rank());
  words[2 * rank] = own.offset;
  words[2 * rank + 1] = own.count;
  fabric.agreement.unite(collective, words);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = {words[2 * i], words[2 * i + 1]};
  return parts;
}

}  // namespace

std::shared_ptr<const Allocation> allocate(const std::shared_ptr<AreaState>& area,
                                           const Order& order) {
  Fabric& fabric = area->fabric(name_of(order.collective));
  const std::exception_ptr fault = fault_in(order);
  const std::size_t bytes = order.count * order.element_size;

  auto made = std::make_shared<Allocation>();
  made->domain = area.get();
  made->name = order.options.name;
  made->element_size = order.element_size;

  const Ballot outcome = area->convene(
      order.collective,
      Ballot{
          .invalid = {fault != nullptr, area->rank},
          .bytes = Spread(bytes),
          .element_size = {static_cast<std::uint32_t>(order.element_size), area->rank},
          .alignment = std::max({order.options.alignment, order.element_alignment, cache_line})});
  if (outcome.invalid) fabric.team.share(fault);
  check_agreement(order, outcome);

  const WindowPool::Block block =
      fabric.pool.take(order.collective, bytes, outcome.bytes, outcome.alignment);
  const Segment& segment = block.entry->window.segment();
  made->window = &block.entry->window;
  made->direct_bases = &segment.bases()[fabric.team.own_index() + area->first_direct -
                                        static_cast<std::size_t>(area->rank)];
  made->own = {block.offset, order.count};
  made->slot = area->ledger().enter(block, bytes);
  made->area = area;

  std::memset(segment.own().data() + block.offset, 0, bytes);
  fabric.far->synchronize();
  if (outcome.bytes.unanimous()) {
    fabric.agreement.meet(order.collective);
  } else {
    made->parts = gather_parts(fabric, order.collective, made->own);
  }
  return made;
}

}  // namespace transom::detail
