#include "core/text.hpp"
#include "mpi/allocate.hpp"
#include "mpi/area_state.hpp"

#include <transom/area/window_area.hpp>
#include <transom/error.hpp>

namespace transom {

using detail::Collective;

WindowArea::WindowArea(MPI_Comm comm, const WindowAreaOptions& options)
    : state_(detail::AreaState::build(comm, options)) {}

int WindowArea::rank() const { return state().rank; }

int WindowArea::size() const { return state().size; }

Signal WindowArea::signal() { return signals(1)[0]; }

Signals WindowArea::signals(std::size_t count) {
  if (!state_) detail::throw_empty("area");
  return detail::Access::make<Signals>(detail::allocate(
      state_, {Collective::signals, count, sizeof(detail::Counter), alignof(detail::Counter), {}}));
}

Route WindowArea::route(int rank) const {
  const detail::Fabric& fabric = state().fabric("route");
  state_->check_rank("route", rank);
  return fabric.route(rank);
}

WindowAreaStatistics WindowArea::statistics() const { return state().statistics(); }

void WindowArea::trim() { state().trim(); }

void WindowArea::close() { state().close(); }

detail::AreaState& WindowArea::state() const {
  if (!state_) detail::throw_empty("area");
  return *state_;
}

std::shared_ptr<const detail::Allocation> WindowArea::allocate(std::size_t count,
                                                               std::size_t element_size,
                                                               std::size_t element_alignment,
                                                               const BufferOptions& options) {
  if (!state_) detail::throw_empty("area");
  return detail::allocate(state_,
                          {Collective::allocate, count, element_size, element_alignment, options});
}

Signal Signals::operator[](std::size_t index) const {
  if (index >= size()) {
    throw InvalidArgument(
        detail::concat("there is no signal ", detail::as_given(index), " in a set of ", size()));
  }
  return detail::Access::make<Signal>(detail::SignalRef{counters_, index});
}

}  // namespace transom
