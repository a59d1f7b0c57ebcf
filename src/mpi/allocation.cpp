#include "core/text.hpp"
#include "mpi/area_state.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/error.hpp>

namespace transom::detail {
namespace {

constexpr const char* using_buffer = "a buffer";

}  // namespace

Allocation::~Allocation() {
  if (area) area->ledger().drop(slot, own.count * element_size);
}

std::uintptr_t Allocation::direct_base(int rank) const {
  const Fabric& fabric = area->fabric(using_buffer);
  area->check_rank("on", rank, this);
  const auto neighbour = fabric.team.neighbour_index(rank);
  if (!neighbour || fabric.route(rank) != Route::shared) return 0;
  return window->segment().bases()[*neighbour];
}

std::uintptr_t Allocation::mapped(int rank) const {
  const Fabric& fabric = area->fabric(using_buffer);
  area->check_rank("span", rank, this);
  const auto neighbour = fabric.team.neighbour_index(rank);
  if (!neighbour) {
    throw InvalidArgument(concat("span names rank ", rank, ", which is not on the node of rank ",
                                 area->rank, buffer_note(this), ". Use on(", rank,
                                 ") and an engine"));
  }
  return window->segment().bases()[*neighbour] + part(rank).offset;
}

MPI_Win Allocation::native_window() const {
  static_cast<void>(area->fabric(using_buffer));
  return window->handle();
}

MPI_Aint Allocation::displacement(int rank) const {
  static_cast<void>(area->fabric(using_buffer));
  area->check_rank("displacement", rank, this);
  return static_cast<MPI_Aint>(window->displacement(rank) + part(rank).offset);
}

void throw_empty(const char* what) {
  throw InvalidState(
      concat("this ", what, " holds nothing: it was moved from, dropped, or never assigned"));
}

}  // namespace transom::detail
