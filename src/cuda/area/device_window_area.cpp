#include "cuda/area/device_area_impl.hpp"

#include <transom/area/device_window_area.hpp>

namespace transom {

namespace calls = detail::calls;

DeviceWindowArea::DeviceWindowArea(const WindowArea& area, const DeviceWindowAreaOptions& options)
    : parts_{detail::Access::inside(area),
             detail::gpu::DeviceAreaImpl::build(detail::Access::inside(area), options)} {}

int DeviceWindowArea::rank() const { return inside().state->rank; }

int DeviceWindowArea::size() const { return inside().state->size; }

int DeviceWindowArea::device() const { return inside().state->device(); }

Ordering DeviceWindowArea::ordering() const { return inside().state->context("ordering").ordering; }

Signal DeviceWindowArea::signal() { return signals(1)[0]; }

Signals DeviceWindowArea::signals(std::size_t count) {
  return detail::Access::make<Signals>(inside().state->signals(parts_.host, count));
}

bool DeviceWindowArea::is_direct(int rank) const {
  const detail::gpu::DeviceContext& context = inside().state->context("is_direct");
  parts_.host->check_rank("is_direct", rank);
  return rank == parts_.host->rank || (context.allocator.maps() && context.signals_by_events(rank));
}

DeviceWindowAreaStatistics DeviceWindowArea::statistics() const {
  return inside().state->statistics();
}

std::shared_ptr<const void> DeviceWindowArea::retain(const detail::Allocation& buffer) const {
  const auto& piece = static_cast<const detail::gpu::DeviceAllocation&>(buffer).block->piece;
  return inside().state->context("allocate").allocator.retain(piece);
}

void DeviceWindowArea::trim() { inside().state->trim(*parts_.host); }

void DeviceWindowArea::close() {
  if (inside().state->open) parts_.host->detach(*parts_.state, calls::device_close, "close()");
}

const DeviceWindowArea::Parts& DeviceWindowArea::inside() const {
  if (!parts_.state) detail::throw_empty("device area");
  return parts_;
}

std::shared_ptr<const detail::Allocation> DeviceWindowArea::allocate(
    std::size_t count, const detail::ElementType& type, const BufferOptions& options) {
  return inside().state->allocate(
      parts_.host, {calls::device_allocate, count, type.size, type.alignment, options, &type});
}

}  // namespace transom
