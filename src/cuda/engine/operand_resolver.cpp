#include "cuda/engine/operand_resolver.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {

void OperandResolver::check_indices(const IndexList& indices) const {
  const std::uintptr_t list = address_of(indices.data);
  if (list != 0 && examine({list, list + 1}).device >= 0) {
    throw InvalidArgument(concat(operation_, " was given indices in device memory, where the host ",
                                 "cannot check them. Keep them in host memory, best pinned"));
  }
}

std::optional<RemoteBufferId> OperandResolver::resolve(GlobalPtr& ptr) const {
  if (ptr.buffer == nullptr || ptr.local) return std::nullopt;
  if (ptr.buffer->area_base == &host_) {
    if (ptr.direct != nullptr) return std::nullopt;
    return RemoteBufferId{RemoteBufferId::host_window,
                          static_cast<const Allocation&>(*ptr.buffer).window->id()};
  }
  const auto& buffer = static_cast<const DeviceAllocation&>(*ptr.buffer);
  const auto neighbour = context_.env.team.node_rank_of(ptr.rank);
  if (!neighbour || buffer.block->mapped.empty()) {
    return RemoteBufferId{RemoteBufferId::device_block, buffer.block_slot()};
  }
  ptr.address += buffer.block->mapped[*neighbour];
  return std::nullopt;
}

MemoryType OperandResolver::memory_type(const GlobalPtr& ptr,
                                        const CopyPlan::Bounds& bounds) const {
  if (ptr.buffer != nullptr) {
    if (ptr.buffer->area_base == &area_) return MemoryType::device;
    const Window& window = *static_cast<const Allocation&>(*ptr.buffer).window;
    if (window.segment() != nullptr) {
      return pin_share(window, context_.env.team.node_rank_of(ptr.rank).value());
    }
  }
  const PointerInfo found = examine(bounds);
  if (found.memory_type != MemoryType::device && (is_on_device(ptr) || found.device >= 0)) {
    throw InvalidArgument(concat(operation_, " was given a device view of ",
                                 bytes_text(bounds.high - bounds.low),
                                 " that is not all in device memory. For host memory, use view"));
  }
  if (found.device >= 0 && found.device != area_.device()) {
    throw InvalidArgument(concat(operation_, " was given memory of the wrong device: ",
                                 found.device, ", while the area is on device ", area_.device()));
  }
  return found.memory_type;
}

}  // namespace transom::detail::gpu
