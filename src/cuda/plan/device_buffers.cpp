#include "cuda/plan/device_buffers.hpp"

namespace transom::detail::plan {

DeviceBuffers::DeviceBuffers(const std::shared_ptr<AreaImpl>& host, gpu::DeviceAreaImpl& area,
                             const char* name, std::size_t bytes)
    : area_(area),
      current_(area.allocate(host, {calls::device_allocate, bytes, 1, 1, {.name = name}})),
      previous_(area.allocate(host, {calls::device_allocate, 0, 1, 1, {.name = name}})) {
  release_previous();
}

View<std::byte> DeviceBuffers::on(int rank, std::size_t offset, std::size_t bytes) const {
  GlobalPtr ptr = current_->ptr(rank);
  ptr.address += offset;
  return Access::make<View<std::byte>>(ptr, View<std::byte>::Extents{bytes},
                                       View<std::byte>::Strides{1});
}

void DeviceBuffers::grow(std::size_t bytes) {
  context().allocator.resize(*previous_->block, bytes);
  std::swap(current_, previous_);
}

DeviceBuffers::Location DeviceBuffers::location() const {
  const gpu::DeviceBlock& block = *current_->block;
  return block.mapped.empty() ? Location{} : context().allocator.locate(block.piece);
}

void DeviceBuffers::connect(int rank, const Location& theirs) {
  gpu::DeviceBlock& block = *current_->block;
  const auto node_rank = context().env.team.node_rank_of(rank);
  if (!node_rank || rank == area_.rank || block.mapped.empty()) return;
  block.mapped[*node_rank] = context().allocator.map_remote(*node_rank, theirs);
}

void DeviceBuffers::release_previous() { context().allocator.resize(*previous_->block, 0); }

gpu::DeviceContext& DeviceBuffers::context() const { return area_.context("a plan"); }

}  // namespace transom::detail::plan
