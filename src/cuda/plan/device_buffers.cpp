#include "cuda/plan/device_buffers.hpp"

#include <algorithm>
#include <utility>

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

std::optional<std::uintptr_t> DeviceBuffers::base_on(int rank) const {
  return current_->block->base_on(context().env.team, rank);
}

bool DeviceBuffers::is_always_mapped(int rank) const {
  return base_on(rank) && previous_->block->base_on(context().env.team, rank);
}

void DeviceBuffers::add_to_graph(BufferRefs& refs) {
  refs.add(current_.get());
  refs.add(previous_.get());
  is_in_graph_ = true;
}

DeviceBuffers::Location DeviceBuffers::location() const {
  const gpu::DeviceBlock& block = *current_->block;
  const bool is_mapped =
      std::ranges::any_of(block.mapped, [](auto base) { return base.has_value(); });
  return is_mapped ? context().allocator.locate(block.piece) : Location{};
}

void DeviceBuffers::connect(int rank, const Location& theirs) {
  if (rank == area_.rank || !base_on(rank)) return;
  const std::size_t node_rank = context().env.team.node_rank_of(rank).value();
  current_->block->mapped[node_rank] = context().allocator.map_remote(node_rank, theirs);
}

void DeviceBuffers::release_previous() {
  gpu::DeviceBlock& block = *previous_->block;
  if (is_in_graph_ && block.piece.slab != 0)
    block.attached.push_back(std::exchange(block.piece, {}));
  context().allocator.resize(block, 0);
}

gpu::DeviceContext& DeviceBuffers::context() const { return area_.context("a plan"); }

}  // namespace transom::detail::plan
