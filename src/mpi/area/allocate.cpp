#include "mpi/area/allocate.hpp"

#include "core/memory/buffer_checks.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/checks.hpp>

#include <algorithm>
#include <cstring>

namespace transom::detail {
namespace {

struct Ballot {
  Objection invalid;
  Spread bytes;
  Consensus element_type;
  std::uint64_t alignment;
};

void check_exposable(const Region& memory) {
  if (is_on_device(memory.place)) {
    throw InvalidArgument(
        "expose takes host memory, but was given a device's. Use DeviceWindowArea::allocate");
  }
  if (memory.place.owner != nullptr) {
    throw InvalidArgument(concat("expose takes the application's own memory, but was given ",
                                 view_text(memory.place.owner, memory.place.rank), " of a buffer",
                                 buffer_note(memory.place.owner)));
  }
  if (!is_contiguous(memory)) {
    throw InvalidArgument(concat("expose takes contiguous memory, but the view of ",
                                 extents_text(memory),
                                 " has gaps or is transposed. Expose the whole array"));
  }
}

/// Collective.
[[noreturn]] void throw_types_differ(const Team& team, const Order& order, const Consensus& types) {
  const auto [first, second] = std::minmax({types.least().rank, types.most().rank});
  const auto type_on = [&](int rank) {
    const ElementType type = team.broadcast(*order.type, rank);
    return concat(type.size, type.size == 1 ? " byte (" : " bytes (", type.name.text(), ")");
  };
  const std::string firsts = type_on(first);
  const char* const verb = order.collective == Collective::expose ? "expose" : "allocate";
  throw InvalidArgument(concat("rank ", first, " ", verb, "s elements of ", firsts, ", but rank ",
                               second, " of ", type_on(second), ". All ranks must ", verb,
                               " the same type"));
}

void check_agreement(const Team& team, const Order& order, const Ballot& outcome) {
  if (!outcome.element_type.unanimous()) throw_types_differ(team, order, outcome.element_type);
  if (order.collective == Collective::signals && !outcome.bytes.unanimous()) {
    throw InvalidArgument(concat("ranks asked for as few as ",
                                 outcome.bytes.least() / sizeof(Counter),
                                 " signals and as many as ", outcome.bytes.most() / sizeof(Counter),
                                 ". All must ask for the same number"));
  }
}

/// The first round, which throws on every rank if `check` does on any. Returns its outcome.
template <class Check>
Ballot open_order(AreaState& area, const Order& order, Check check) {
  std::exception_ptr fault;
  try {
    check();
  } catch (const InvalidArgument&) {
    fault = std::current_exception();
  }
  const Ballot outcome = area.convene(
      order.collective, Ballot{.invalid = {fault != nullptr, area.rank},
                               .bytes = Spread(order.count * order.element_size),
                               .element_type = {order.type->id(), area.rank},
                               .alignment = std::max({order.options.alignment,
                                                      order.element_alignment, cache_line})});
  const Team& team = area.fabric(name_of(order.collective)).team;
  if (outcome.invalid) team.share(fault);
  check_agreement(team, order, outcome);
  return outcome;
}

std::shared_ptr<Allocation> claim(const std::shared_ptr<AreaState>& area, const Order& order,
                                  const WindowPool::Block& block) {
  auto made = std::make_shared<Allocation>();
  made->domain = area.get();
  made->name = order.options.name;
  made->window = &block.entry->window;
  made->own = {block.offset, order.count};
  made->area = area;
  made->own_base = made->window->base();
  if (const Shares* const shares = made->window->shares()) made->keeper = shares->keeper();
  made->slot =
      area->enter(block, made->window->shares() != nullptr ? order.count * order.element_size : 0);
  return made;
}

}  // namespace

Terms agree_on(AreaState& area, const Order& order) {
  const Ballot outcome = open_order(
      area, order, [&] { check_buffer(order.count, order.element_size, order.options); });
  return {outcome.bytes, outcome.alignment};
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

std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaState>& area, const Order& order) {
  const trace::Span span(name_of(order.collective));
  Fabric& fabric = area->fabric(name_of(order.collective));
  const Terms outcome = agree_on(*area, order);
  const std::size_t bytes = order.count * order.element_size;
  auto made = claim(area, order,
                    fabric.pool.take(order.collective, bytes, outcome.bytes, outcome.alignment));
  made->direct = &area->nearby();
  made->direct_bases =
      &made->window->shares()->bases()[fabric.team.own_index() + made->direct->first -
                                       static_cast<std::size_t>(area->rank)];

  std::memset(made->window->own().data() + made->own.offset, 0, bytes);
  fabric.synchronize();
  if (outcome.bytes.unanimous()) {
    fabric.agreement.meet(order.collective);
  } else {
    made->parts = gather_parts(fabric, order.collective, made->own);
  }
  return made;
}

std::shared_ptr<Allocation> expose(const std::shared_ptr<AreaState>& area, const Region& memory,
                                   const ElementType& type, std::string_view name) {
  const Order order{Collective::expose, memory.size(), memory.element_size, 1,
                    {.name = name},     &type};
  Fabric& fabric = area->fabric(name_of(order.collective));
  open_order(*area, order, [&] { check_exposable(memory); });
  const std::span bytes(to_pointer(memory.place.address), order.count * order.element_size);
  auto made = claim(area, order, fabric.expose(bytes));
  made->direct = &area->alone();
  made->direct_bases = &made->window->base();

  fabric.synchronize();
  made->parts = gather_parts(fabric, order.collective, made->own);
  return made;
}

std::shared_ptr<Allocation> allocate_within(const std::shared_ptr<AreaState>& area,
                                            const Order& order) {
  auto made = allocate(area, order);
  made->area = {std::shared_ptr<int>(), area.get()};
  return made;
}

std::shared_ptr<Allocation> reserve_heap(const std::shared_ptr<AreaState>& area,
                                         std::size_t bytes) {
  if (area->fabric("a heap").agreement.vote(Collective::allocate, Spread(bytes)).most() == 0)
    return nullptr;
  return allocate_within(area, {Collective::allocate, bytes, 1, page_size(), {.name = "heap"}});
}

}  // namespace transom::detail
