#include "core/util/text.hpp"
#include "mpi/area/area_impl.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/error.hpp>

namespace transom::detail {
namespace {

constexpr const char* using_buffer = "a buffer";

bool outlives_area(const Allocation& buffer, int rank) {
  const AreaImpl& area = *buffer.area;
  return !area.open && rank == area.rank && buffer.own_base != 0 && area.has_own_memory();
}

}  // namespace

Allocation::~Allocation() {
  if (slot) static_cast<const CollectiveArea&>(*area_base).frees().mark_freed(*slot);
}

std::uintptr_t Allocation::direct_base(int rank) const {
  if (outlives_area(*this, rank)) return own_base;
  const AreaContext& context = area->context(using_buffer);
  if (!area_base->open) throw InvalidState("a buffer needs a device area that is already closed");
  area->check_rank("on", rank, this);
  if (area_base->on_device) return 0;
  if (rank == area->rank) return window->base();
  const auto node_rank = context.team.node_rank_of(rank);
  if (!node_rank || window->segment() == nullptr || !context.is_direct(rank)) return 0;
  return window->segment()->bases()[*node_rank];
}

std::uintptr_t Allocation::mapped(int rank) const {
  if (outlives_area(*this, rank)) return own_base + own.offset;
  const AreaContext& context = area->context(using_buffer);
  area->check_rank("span", rank, this);
  if (area_base->on_device) throw_span_of_device(this);
  if (rank == area->rank) return window->base() + own.offset;
  const auto node_rank = context.team.node_rank_of(rank);
  const Segment* const segment = window->segment();
  if (!node_rank || segment == nullptr || segment->bases()[*node_rank] == 0) {
    const char* const why = !node_rank ? ", which is not on the node of rank "
                            : segment == nullptr
                                ? ", whose exposed memory is not mapped by rank "
                                : ", whose memory its route does not map for rank ";
    throw InvalidArgument(concat("span names rank ", rank, why, area->rank, buffer_note(this),
                                 ". Use on(", rank, ") and an engine"));
  }
  return segment->bases()[*node_rank] + part(rank).offset;
}

MPI_Win Allocation::native_window() const {
  static_cast<void>(area->context(using_buffer));
  if (area_base->on_device) {
    throw InvalidState(concat("device memory is in no MPI window", buffer_note(this)));
  }
  if (window->segment() == nullptr) {
    throw InvalidState(concat("exposed memory has no MPI window of its own", buffer_note(this),
                              ". Make one over the array with MPI_Win_create"));
  }
  if (window->handle() == MPI_WIN_NULL) {
    throw InvalidState(concat("no MPI window spans all ranks of this buffer", buffer_note(this),
                              ", as the ", to_string(window->route()), " route needs none"));
  }
  return window->handle();
}

MPI_Aint Allocation::displacement(int rank) const {
  static_cast<void>(native_window());
  area->check_rank("displacement", rank, this);
  return static_cast<MPI_Aint>(window->displacement(rank) + part(rank).offset);
}

}  // namespace transom::detail
