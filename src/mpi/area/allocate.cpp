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

struct Words {
  AnyRank invalid;
  MinMax bytes;
  AllEqual element_type;
  std::uint64_t alignment;
};

void check_exposable(const ViewDescriptor& memory) {
  if (is_on_device(memory.ptr)) {
    throw InvalidArgument(
        "expose takes host memory, but was given a device's. Use DeviceWindowArea::allocate");
  }
  if (memory.ptr.buffer != nullptr) {
    throw InvalidArgument(concat("expose takes the application's own memory, but was given ",
                                 view_text(memory.ptr.buffer, memory.ptr.rank), " of a buffer",
                                 buffer_note(memory.ptr.buffer)));
  }
  if (!is_contiguous(memory)) {
    throw InvalidArgument(concat("expose takes contiguous memory, but the view of ",
                                 extents_text(memory),
                                 " has gaps or is transposed. Expose the whole array"));
  }
}

/// Collective.
[[noreturn]] void throw_types_differ(const Team& team, const AllocRequest& request,
                                     const AllEqual& types) {
  const auto [first, second] = std::minmax({types.least().rank, types.most().rank});
  const auto type_on = [&](int rank) {
    const ElementType type = team.broadcast(*request.type, rank);
    return concat(type.size, type.size == 1 ? " byte (" : " bytes (", type.name.text(), ")");
  };
  const std::string firsts = type_on(first);
  const char* const verb = request.collective == Collective::expose ? "expose" : "allocate";
  throw InvalidArgument(concat("rank ", first, " ", verb, "s elements of ", firsts, ", but rank ",
                               second, " of ", type_on(second), ". All ranks must ", verb,
                               " the same type"));
}

void check_agreement(const Team& team, const AllocRequest& request, const Words& outcome) {
  if (!outcome.element_type.all_equal()) throw_types_differ(team, request, outcome.element_type);
  if (request.collective == Collective::signals && !outcome.bytes.all_equal()) {
    throw InvalidArgument(
        concat("ranks asked for as few as ", outcome.bytes.least() / sizeof(SignalWords),
               " signals and as many as ", outcome.bytes.most() / sizeof(SignalWords),
               ". All must ask for the same number"));
  }
}

/// The first round, which throws on every rank if `check` does on any. Returns its outcome.
template <class Check>
Words agree_on_request(AreaImpl& area, const AllocRequest& request, Check check) {
  std::exception_ptr fault;
  try {
    check();
  } catch (const InvalidArgument&) {
    fault = std::current_exception();
  }
  const Words outcome = area.begin_collective(
      request.collective, Words{.invalid = {fault != nullptr, area.rank},
                                .bytes = MinMax(request.count * request.element_size),
                                .element_type = {request.type->id(), area.rank},
                                .alignment = std::max({request.options.alignment,
                                                       request.element_alignment, cache_line})});
  const Team& team = area.context(name_of(request.collective)).team;
  if (outcome.invalid) team.propagate_error(fault);
  check_agreement(team, request, outcome);
  return outcome;
}

std::shared_ptr<Allocation> make_allocation(const std::shared_ptr<AreaImpl>& area,
                                            const AllocRequest& request,
                                            const WindowPool::Block& block) {
  auto made = std::make_shared<Allocation>();
  made->area_base = area.get();
  made->name = request.options.name;
  made->window = &block.entry->window;
  made->own = {block.offset, request.count};
  made->area = area;
  made->own_base = made->window->base();
  if (const Segment* const segment = made->window->segment())
    made->keep_alive = segment->keep_alive();
  made->slot = area->enter(
      block, made->window->segment() != nullptr ? request.count * request.element_size : 0);
  return made;
}

}  // namespace

AgreedSizes agree_on(AreaImpl& area, const AllocRequest& request) {
  const Words outcome = agree_on_request(
      area, request, [&] { check_buffer(request.count, request.element_size, request.options); });
  return {outcome.bytes, outcome.alignment};
}

std::vector<RankExtent> gather_parts(AreaContext& context, Collective collective,
                                     const RankExtent& own) {
  std::vector<RankExtent> parts(static_cast<std::size_t>(context.team.size()));
  std::vector<std::uint64_t> words(2 * parts.size());
  const auto rank = static_cast<std::size_t>(context.team.rank());
  words[2 * rank] = own.offset;
  words[2 * rank + 1] = own.count;
  context.collectives.allreduce_or(collective, words);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = {words[2 * i], words[2 * i + 1]};
  return parts;
}

std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaImpl>& area,
                                     const AllocRequest& request) {
  const trace::Span span(name_of(request.collective));
  AreaContext& context = area->context(name_of(request.collective));
  const AgreedSizes outcome = agree_on(*area, request);
  const std::size_t bytes = request.count * request.element_size;
  auto made = make_allocation(
      area, request,
      context.pool.take(request.collective, bytes, outcome.bytes, outcome.alignment));
  made->direct = &area->nearby();
  made->direct_bases =
      &made->window->segment()->bases()[context.team.node_rank() + made->direct->first -
                                        static_cast<std::size_t>(area->rank)];

  std::memset(made->window->own().data() + made->own.offset, 0, bytes);
  context.synchronize();
  if (outcome.bytes.all_equal()) {
    context.collectives.barrier(request.collective);
  } else {
    made->parts = gather_parts(context, request.collective, made->own);
  }
  return made;
}

std::shared_ptr<Allocation> expose(const std::shared_ptr<AreaImpl>& area,
                                   const ViewDescriptor& memory, const ElementType& type,
                                   std::string_view name) {
  const AllocRequest request{Collective::expose, memory.size(), memory.element_size, 1,
                             {.name = name},     &type};
  AreaContext& context = area->context(name_of(request.collective));
  agree_on_request(*area, request, [&] { check_exposable(memory); });
  const std::span bytes(to_pointer(memory.ptr.address), request.count * request.element_size);
  auto made = make_allocation(area, request, context.expose(bytes));
  made->direct = &area->alone();
  made->direct_bases = &made->window->base();

  context.synchronize();
  made->parts = gather_parts(context, request.collective, made->own);
  return made;
}

std::shared_ptr<Allocation> allocate_within(const std::shared_ptr<AreaImpl>& area,
                                            const AllocRequest& request) {
  auto made = allocate(area, request);
  made->area = {std::shared_ptr<int>(), area.get()};
  return made;
}

std::shared_ptr<Allocation> reserve_heap(const std::shared_ptr<AreaImpl>& area, std::size_t bytes) {
  if (area->context("a heap")
          .collectives.allreduce_max(Collective::allocate, MinMax(bytes))
          .most() == 0)
    return nullptr;
  return allocate_within(area, {Collective::allocate, bytes, 1, page_size(), {.name = "heap"}});
}

}  // namespace transom::detail
