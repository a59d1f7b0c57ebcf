#include "cuda/engine/operand_resolver.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {

void Locator::check(const Region& side) const {
  const Owner* const owner = side.place.owner;
  if (owner != nullptr && owner->domain != &host_ && owner->domain != &area_) {
    throw InvalidArgument(concat(operation_, " was given a view", buffer_note(owner),
                                 " of another area. Use an engine of that area"));
  }
  const std::uintptr_t list = address_of(side.indices.data);
  if (list != 0 && examine({list, list + 1}).device >= 0) {
    throw InvalidArgument(concat(operation_, " was given indices in device memory, where the host ",
                                 "cannot check them. Keep them in host memory, best pinned"));
  }
}

std::optional<FarBuffer> Locator::resolve(Place& place) const {
  if (place.owner == nullptr || place.local) return std::nullopt;
  if (place.owner->domain == &host_) {
    if (place.direct != nullptr) return std::nullopt;
    return FarBuffer{FarBuffer::host_window,
                     static_cast<const Allocation&>(*place.owner).window->id()};
  }
  const auto& buffer = static_cast<const DeviceAllocation&>(*place.owner);
  const auto neighbour = works_.site.team.neighbour_index(place.rank);
  if (!neighbour || buffer.block->mapped.empty()) {
    return FarBuffer{FarBuffer::device_block, buffer.block_slot};
  }
  place.address += buffer.block->mapped[*neighbour];
  return std::nullopt;
}

Residence Locator::residence(const Place& place, const CopyPlan::Bounds& bounds) const {
  if (place.owner != nullptr) {
    if (place.owner->domain == &area_) return Residence::device;
    const Window& window = *static_cast<const Allocation&>(*place.owner).window;
    if (window.shares() != nullptr) {
      return pin_share(window, works_.site.team.neighbour_index(place.rank).value());
    }
  }
  const Finding found = examine(bounds);
  if (found.residence != Residence::device && (is_on_device(place) || found.device >= 0)) {
    throw InvalidArgument(concat(operation_, " was given a device view of ",
                                 bytes_text(bounds.high - bounds.low),
                                 " that is not all in device memory. For host memory, use view"));
  }
  if (found.device >= 0 && found.device != area_.device()) {
    throw InvalidArgument(concat(operation_, " was given memory of the wrong device: ",
                                 found.device, ", while the area is on device ", area_.device()));
  }
  return found.residence;
}

Tally& Locator::tally(const Signal& signal) const {
  const SignalRef& ref = Access::inside(signal);
  if (!ref.counters) throw_empty("signal");
  if (!ref.counters->domain->on_device) {
    throw InvalidArgument(concat(operation_, " was given a host signal, but a stream cannot wait ",
                                 "for one. Use DeviceWindowArea::signal"));
  }
  if (ref.counters->domain != &area_) {
    throw InvalidArgument(
        concat(operation_, " was given a signal of another area. Use an engine of that area"));
  }
  return static_cast<const DeviceAllocation&>(*ref.counters).block->tallies[ref.index];
}

}  // namespace transom::detail::gpu
