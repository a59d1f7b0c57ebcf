#include "cuda/memory/ipc_allocator.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/driver.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

/// The owner is about to free the slab, which is allowed only if this worked or the GPU is lost.
cudaError_t unmap(void* base) {
  const cudaError_t code = cudaIpcCloseMemHandle(base);
  if (code == cudaSuccess) return code;
  const cudaError_t state = cudaStreamQuery(cudaStreamLegacy);
  if (state != cudaSuccess && state != cudaErrorNotReady) return code;
  end_job("another rank's device memory stays mapped",
          concat("cudaIpcCloseMemHandle failed: ", cudaGetErrorString(code)));
}

Memory open(const cudaIpcMemHandle_t& handle) {
  Memory mapping = memory_owner(unmap, "cudaIpcCloseMemHandle");
  void* base = nullptr;
  TRANSOM_CUDA(cudaIpcOpenMemHandle, &base, handle, cudaIpcMemLazyEnablePeerAccess);
  mapping.reset(static_cast<std::byte*>(base));
  return mapping;
}

/// CUDA shares whole allocations, and the application may give any part of one.
IpcAllocator::IpcLocation locate_exposed(std::uintptr_t address) {
  CUdeviceptr base = 0;
  const auto get_range = driver_function<PFN_cuMemGetAddressRange_v3020>("cuMemGetAddressRange");
  check_driver(get_range(&base, nullptr, address), "cuMemGetAddressRange");
  IpcAllocator::IpcLocation own{.offset = address - base};
  TRANSOM_CUDA(cudaIpcGetMemHandle, &own.handle, to_pointer(base));
  return own;
}

void keep_where_it_works(DeviceBlock& block, const std::vector<bool>& works) {
  for (std::size_t i = 0; i < works.size(); ++i) {
    if (!works[i]) block.mapped[i].reset();
  }
}

}  // namespace

DeviceBlock IpcAllocator::take(std::size_t bytes, std::size_t alignment) {
  const std::scoped_lock lock(mutex_);
  DeviceBlock block;
  block.piece = suballocate(bytes, alignment);
  block.bytes = bytes;
  block.mapped.resize(team_.node_ranks().size());
  const auto map = [&](std::size_t i, const IpcLocation& piece) {
    block.mapped[i] = map_remote(i, piece);
  };
  keep_where_it_works(block, pairs_.share([&] { return locate(block.piece); }, map,
                                          IpcPairs::Failure::ends_the_pair));
  return block;
}

DeviceBlock IpcAllocator::expose(std::uintptr_t address, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  DeviceBlock block;
  block.piece.address = address;
  block.bytes = bytes;
  block.mapped.resize(team_.node_ranks().size(), 0);
  block.exposure = ++last_exposure_;
  std::vector<Memory>& mappings = exposures_[block.exposure];
  const auto unless_empty = [&] {
    return bytes != 0 ? std::optional(locate_exposed(address)) : std::nullopt;
  };
  const auto map = [&](std::size_t i, const std::optional<IpcLocation>& part) {
    if (part)
      block.mapped[i] = address_of(mappings.emplace_back(open(part->handle)).get()) + part->offset;
  };
  keep_where_it_works(block,
                      pairs_.share(unless_empty, map, IpcPairs::Failure::concerns_this_handle));
  return block;
}

void IpcAllocator::release(const DeviceBlock& block) {
  const std::scoped_lock lock(mutex_);
  if (block.piece.slab != 0) own_.release(block.piece);
  for (const Slabs::Suballocation& piece : block.attached) own_.release(piece);
  exposures_.erase(block.exposure);
}

std::uintptr_t IpcAllocator::attach(DeviceBlock& block, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return block.attached.emplace_back(take_alone(bytes)).address;
}

void IpcAllocator::resize(DeviceBlock& block, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto old =
      std::exchange(block.piece, bytes == 0 ? Slabs::Suballocation{} : take_alone(bytes));
  if (old.slab != 0) own_.release(old);
  block.bytes = bytes;
}

Slabs::Suballocation IpcAllocator::take_alone(std::size_t bytes) {
  if (const auto piece = own_.take(bytes, 1)) return *piece;
  own_.grow(bytes, 1);
  return own_.take(bytes, 1).value();
}

IpcAllocator::IpcLocation IpcAllocator::locate(const Slabs::Suballocation& piece) {
  const std::scoped_lock lock(mutex_);
  std::byte* const base = own_.base(piece.slab);
  IpcLocation own{piece.slab, piece.address - address_of(base)};
  TRANSOM_CUDA(cudaIpcGetMemHandle, &own.handle, base);
  return own;
}

std::uintptr_t IpcAllocator::map_remote(std::size_t node_rank, const IpcLocation& piece) {
  const std::scoped_lock lock(mutex_);
  const std::pair key(node_rank, piece.slab);
  if (!mappings_.contains(key)) mappings_.emplace(key, open(piece.handle));
  return address_of(mappings_.at(key).get()) + piece.offset;
}

Slabs::Suballocation IpcAllocator::suballocate(std::size_t bytes, std::size_t alignment) {
  auto piece = own_.take(bytes, alignment);
  if (!allreduce_max(team_, AnyRank(!piece, team_.rank()))) return *piece;
  trim(!piece);
  try {
    all_or_none(team_, [&] {
      if (piece) return;
      own_.grow(bytes, alignment);
      piece = own_.take(bytes, alignment);
    });
  } catch (const Error&) {
    if (piece) own_.release(*piece);
    throw;
  }
  return piece.value();
}

/// In each round, every rank names one more empty slab and the others unmap it. The last round, in
/// which no rank names one, shows that all have been unmapped.
void IpcAllocator::trim(bool wants) {
  const std::scoped_lock lock(mutex_);
  for (Slabs::Id next = wants ? own_.next_empty(0) : 0;;
       next = next != 0 ? own_.next_empty(next) : 0) {
    const auto empty_slabs = gather_on_node(team_, next);
    if (std::ranges::max(empty_slabs) == 0) break;
    for (std::size_t i = 0; i < empty_slabs.size(); ++i) mappings_.erase({i, empty_slabs[i]});
  }
  if (wants) own_.free_empty();
}

}  // namespace transom::detail::gpu
