#include "cuda/plan/halo_buffers.hpp"

namespace transom::detail::halo {

DeviceBuffers::DeviceBuffers(const std::shared_ptr<AreaState>& host, gpu::DeviceState& area,
                             std::size_t bytes)
    : area_(area),
      current_(area.allocate(host, {Collective::device_allocate, bytes, 1, 1, {.name = "halo"}})),
      previous_(area.allocate(host, {Collective::device_allocate, 0, 1, 1, {.name = "halo"}})) {
  release_previous();
}

View<std::byte> DeviceBuffers::on(int rank, std::size_t offset, std::size_t bytes) const {
  Place place = current_->place(rank);
  place.address += offset;
  return Access::make<View<std::byte>>(place, View<std::byte>::Extents{bytes},
                                       View<std::byte>::Strides{1});
}

void DeviceBuffers::grow(std::size_t bytes) {
  works().slabs.resize(block_of(*previous_), bytes);
  std::swap(current_, previous_);
}

DeviceBuffers::Location DeviceBuffers::location() const {
  const gpu::Block& block = block_of(*current_);
  return block.mapped.empty() ? Location{} : works().slabs.locate(block.piece);
}

void DeviceBuffers::connect(int rank, const Location& theirs) {
  gpu::Block& block = block_of(*current_);
  const auto index = works().site.team.neighbour_index(rank);
  if (!index || rank == area_.rank || block.mapped.empty()) return;
  block.mapped[*index] = works().slabs.reach(*index, theirs);
}

void DeviceBuffers::release_previous() { works().slabs.resize(block_of(*previous_), 0); }

gpu::Works& DeviceBuffers::works() const { return area_.works("a halo exchange"); }

gpu::Block& DeviceBuffers::block_of(const Allocation& buffer) noexcept {
  return *static_cast<const gpu::DeviceAllocation&>(buffer).block;
}

}  // namespace transom::detail::halo
