#include "core/util/text.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/area_impl.hpp"

#include <transom/area/window_area.hpp>
#include <transom/error.hpp>

namespace transom {

namespace {

/// Tells the checked mode of a buffer.
std::shared_ptr<const detail::Allocation> register_buffer(
    std::shared_ptr<const detail::Allocation> buffer, std::size_t element_size,
    detail::CallSite where) {
  if (auto* const detector = buffer->area->detector()) {
    return detector->buffers.add(buffer, element_size,
                                 detail::checking::BufferRegistry::Kind::of_all_ranks, where);
  }
  return buffer;
}

/// The application's hold on an exposed buffer. Requests may keep the buffer for longer, but the
/// array may be freed as soon as this is gone.
class ExposedHold {
 public:
  explicit ExposedHold(std::shared_ptr<const detail::Allocation> buffer) noexcept
      : buffer_(std::move(buffer)) {}
  ExposedHold(const ExposedHold&) = delete;
  ExposedHold& operator=(const ExposedHold&) = delete;
  ~ExposedHold() { buffer_->area->revoke(*buffer_); }

 private:
  std::shared_ptr<const detail::Allocation> buffer_;
};

}  // namespace

using detail::Collective;

WindowArea::WindowArea(MPI_Comm comm, const WindowAreaOptions& options)
    : state_(detail::AreaImpl::build(comm, options)) {}

int WindowArea::rank() const { return inside()->rank; }

int WindowArea::size() const { return inside()->size; }

std::span<const int> WindowArea::node_ranks() const {
  return inside()->context("node_ranks").team.node_ranks();
}

Heap& WindowArea::heap() const { return inside()->heap(); }

Signal WindowArea::signal() { return signals(1)[0]; }

Signals WindowArea::signals(std::size_t count) {
  return detail::Access::make<Signals>(detail::allocate(
      inside(),
      {Collective::signals, count, sizeof(detail::SignalWords), alignof(detail::SignalWords), {}}));
}

Route WindowArea::route(int rank) const {
  const detail::AreaContext& context = inside()->context("route");
  state_->check_rank("route", rank);
  return context.route(rank);
}

WindowAreaStatistics WindowArea::statistics() const { return inside()->statistics(); }

void WindowArea::trim() { inside()->trim(); }

void WindowArea::close() { inside()->close(); }

const std::shared_ptr<detail::AreaImpl>& WindowArea::inside() const {
  if (!state_) detail::throw_empty("area");
  return state_;
}

std::shared_ptr<const detail::Allocation> WindowArea::allocate(std::size_t count,
                                                               const detail::ElementType& type,
                                                               const BufferOptions& options,
                                                               CallSite where) {
  return register_buffer(detail::allocate(inside(), {Collective::allocate, count, type.size,
                                                     type.alignment, options, &type}),
                         type.size, where);
}

std::shared_ptr<const detail::Allocation> WindowArea::expose_view(
    const detail::ViewDescriptor& memory, const detail::ElementType& type, std::string_view name,
    CallSite where) {
  const auto buffer =
      register_buffer(detail::expose(inside(), memory, type, name), memory.element_size, where);
  return {std::make_shared<ExposedHold>(buffer), buffer.get()};
}

Signal Signals::operator[](std::size_t index) const {
  if (index >= size()) {
    throw InvalidArgument(
        detail::concat("there is no signal ", detail::as_given(index), " in a set of ", size()));
  }
  return detail::Access::make<Signal>(detail::SignalRef{counters_, index});
}

}  // namespace transom
