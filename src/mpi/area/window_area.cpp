#include "core/util/text.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/area/check/race_detector.hpp"
#include "mpi/area/registry.hpp"

#include <transom/area/window_area.hpp>
#include <transom/error.hpp>

namespace transom {

namespace calls = detail::calls;

WindowArea::WindowArea(MPI_Comm comm, const WindowAreaOptions& options)
    : state_(detail::Registry::instance().build(comm, options)) {}

int WindowArea::rank() const { return inside()->rank; }

int WindowArea::size() const { return inside()->size; }

MPI_Comm WindowArea::comm() const { return inside()->application_comm(); }

std::span<const int> WindowArea::node_ranks() const {
  return inside()->context("node_ranks").team.node_ranks();
}

Heap& WindowArea::heap() const { return inside()->heap(); }

Signal WindowArea::signal() { return signals(1)[0]; }

Signals WindowArea::signals(std::size_t count) {
  return detail::Access::make<Signals>(detail::allocate(
      inside(),
      {calls::signals, count, sizeof(detail::SignalWords), alignof(detail::SignalWords), {}}));
}

Route WindowArea::route(int rank) const {
  const detail::AreaContext& context = inside()->context("route");
  state_->check_rank("route", rank);
  return context.route(rank);
}

WindowAreaStatistics WindowArea::statistics() const { return inside()->statistics(); }

void WindowArea::trim() { inside()->trim(); }

void WindowArea::close() { detail::Registry::instance().close(*inside()); }

const std::shared_ptr<detail::AreaImpl>& WindowArea::inside() const {
  if (!state_) detail::throw_empty("area");
  return state_;
}

std::shared_ptr<const detail::Allocation> WindowArea::allocate(std::size_t count,
                                                               const detail::ElementType& type,
                                                               const BufferOptions& options,
                                                               CallSite where) {
  return detail::checking::register_buffer(
      detail::allocate(inside(),
                       {calls::allocate, count, type.size, type.alignment, options, &type}),
      type.size, where);
}

Signal Signals::operator[](std::size_t index) const {
  if (index >= size()) {
    throw InvalidArgument(
        detail::concat("there is no signal ", detail::as_given(index), " in a set of ", size()));
  }
  return detail::Access::make<Signal>(detail::SignalRef{counters_, index});
}

}  // namespace transom
