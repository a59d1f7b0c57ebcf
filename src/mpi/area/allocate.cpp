#include "mpi/area/allocate.hpp"

#include "core/memory/buffer_checks.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <array>
#include <cstring>

namespace transom::detail {
namespace {

struct AllocWords {
  AnyRank invalid;
  MinMax bytes;
  AllEqual element_type;
  std::uint64_t alignment;
};

/// Collective.
[[noreturn]] void throw_types_differ(const Team& team, const AllocRequest& request,
                                     const AllEqual& types) {
  const auto [first, second] = std::minmax({types.least().rank, types.most().rank});
  const auto type_on = [&](int rank) {
    const ElementType type = broadcast(team, *request.type, rank);
    return concat(type.size, type.size == 1 ? " byte (" : " bytes (", type.name.text(), ")");
  };
  const std::string first_type = type_on(first);
  const char* const verb = request.collective == calls::expose ? "expose" : "allocate";
  throw InvalidArgument(concat("rank ", first, " ", verb, "s elements of ", first_type,
                               ", but rank ", second, " of ", type_on(second), ". All ranks must ",
                               verb, " the same type"));
}

/// Collective. Returns each rank's value. One node keeps out of MPI's collectives, which may spin,
/// so there each rank fills its own place among words that are merged in shared memory.
template <class T>
std::vector<T> gather_by_rank(AreaContext& context, CallName collective, const T& own) {
  const Team& team = context.team;
  if (team.spans_nodes()) return gather_from_all(team, own);
  constexpr std::size_t each = sizeof(T) / 8;
  static_assert(sizeof(T) == each * sizeof(std::uint64_t));
  std::vector<T> all(static_cast<std::size_t>(team.size()));
  std::vector<std::uint64_t> words(each * all.size());
  std::memcpy(&words[each * team.node_rank()], &own, sizeof own);
  context.collectives.allreduce_or(collective, words);
  std::ranges::copy(std::as_bytes(std::span(words)),
                    std::as_writable_bytes(std::span(all)).begin());
  return all;
}

}  // namespace

AgreedSizes agree_on_sizes(AreaImpl& area, const AllocRequest& request,
                           const std::function<void()>& check) {
  std::exception_ptr failure;
  try {
    check ? check() : check_buffer(request.count, request.element_size, request.options);
  } catch (const InvalidArgument&) {
    failure = std::current_exception();
  }
  const AllocWords outcome = area.begin_collective(
      request.collective,
      AllocWords{.invalid = {failure != nullptr, area.rank},
                 .bytes = MinMax(request.bytes()),
                 .element_type = {request.type->id(), area.rank},
                 .alignment =
                     std::max({request.options.alignment, request.element_alignment, cache_line})});
  const Team& team = area.context(request.collective.text()).team;
  if (outcome.invalid) propagate_error(team, failure);
  if (!outcome.element_type.all_equal()) throw_types_differ(team, request, outcome.element_type);
  if (request.collective == calls::signals && !outcome.bytes.all_equal()) {
    throw InvalidArgument(
        concat("ranks asked for as few as ", outcome.bytes.least() / sizeof(SignalWords),
               " signals and as many as ", outcome.bytes.most() / sizeof(SignalWords),
               ". All must ask for the same number"));
  }
  return {outcome.bytes, outcome.alignment};
}

void initialize(Allocation& made, const AllocRequest& request,
                const std::shared_ptr<AreaImpl>& host, const CollectiveArea& owner,
                std::size_t slot, std::size_t offset) {
  made.area_base = &owner;
  made.area = host;
  made.slot = slot;
  made.element_size = request.element_size;
  made.own = {offset, request.count};
  made.name = request.options.name;
}

void gather_extents(AreaContext& context, const AllocRequest& request, Allocation& made) {
  const auto [offsets, counts] = context.collectives.allreduce_max(
      request.collective, std::array{MinMax(made.own.offset), MinMax(made.own.count)});
  if (!offsets.all_equal()) {
    made.parts = gather_by_rank(context, request.collective, made.own);
  } else if (!counts.all_equal()) {
    const auto all = gather_by_rank(context, request.collective, made.own.count);
    made.parts.reserve(all.size());
    for (const std::size_t count : all) made.parts.push_back({made.own.offset, count});
  }
}

std::shared_ptr<Allocation> make_allocation(const std::shared_ptr<AreaImpl>& area,
                                            const AllocRequest& request,
                                            const WindowPool::Block& block) {
  auto made = std::make_shared<Allocation>();
  made->window = &block.entry->window;
  made->own_base = made->window->base();
  const Segment* const segment = made->window->segment();
  if (segment != nullptr) made->keep_alive = segment->keep_alive();
  initialize(*made, request, area, *area,
             area->add_block(block, segment != nullptr ? request.bytes() : 0), block.offset);
  return made;
}

std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaImpl>& area,
                                     const AllocRequest& request) {
  const trace::Span span(request.collective.text());
  AreaContext& context = area->context(request.collective.text());
  const AgreedSizes outcome = agree_on_sizes(*area, request);
  const std::size_t bytes = request.bytes();
  auto made = make_allocation(
      area, request,
      request.collective == calls::signals
          ? context.pool.take_counters(request.collective, bytes, outcome.alignment)
          : context.pool.take(request.collective, bytes, outcome.bytes, outcome.alignment));
  made->direct = &area->direct_ranks();
  made->direct_bases =
      &made->window->segment()->bases()[context.team.node_rank() + made->direct->first -
                                        static_cast<std::size_t>(area->rank)];

  std::memset(made->window->own().data() + made->own.offset, 0, bytes);
  context.synchronize();
  if (outcome.bytes.all_equal()) {
    context.collectives.barrier(request.collective);
  } else {
    gather_extents(context, request, *made);
  }
  return made;
}

std::shared_ptr<Allocation> allocate_within(const std::shared_ptr<AreaImpl>& area,
                                            const AllocRequest& request) {
  auto made = allocate(area, request);
  made->area = {std::shared_ptr<int>(), area.get()};
  return made;
}

}  // namespace transom::detail
