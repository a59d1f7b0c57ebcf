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

Signalling DeviceWindowArea::signalling() const {
  return inside().state->context("signalling").signalling;
}

Signal DeviceWindowArea::signal(std::optional<Signalling> signalling) {
  return signals(1, signalling)[0];
}

Signals DeviceWindowArea::signals(std::size_t count, std::optional<Signalling> signalling) {
  const Signalling usual = inside().state->context(calls::device_signals.text()).signalling;
  return detail::Access::make<Signals>(
      parts_.state->signals(parts_.host, count, signalling.value_or(usual)));
}

bool DeviceWindowArea::is_direct(int rank) const {
  const detail::gpu::DeviceContext& context = inside().state->context("is_direct");
  parts_.host->check_rank("is_direct", rank);
  const auto node_rank = context.env.team.node_rank_of(rank);
  return rank == parts_.host->rank || (node_rank && context.pairs.has(*node_rank));
}

bool DeviceWindowArea::can_capture() const {
  return inside().state->context("can_capture").may_all_use_words() &&
         parts_.state->transport() == nullptr;
}

std::uintptr_t DeviceWindowArea::mapped_address(const detail::GlobalPtr& ptr) const {
  return inside().state->mapped_address("pointer", ptr);
}

std::shared_ptr<const detail::Allocation> DeviceWindowArea::expose_view(
    const detail::ViewDescriptor& memory, const detail::ElementType& type, std::string_view name) {
  return inside().state->expose(
      parts_.host, {calls::device_expose, memory.size(), type.size, 1, {.name = name}, &type},
      memory);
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
