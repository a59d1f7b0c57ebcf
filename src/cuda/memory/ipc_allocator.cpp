#include "cuda/memory/ipc_allocator.hpp"

#include "core/util/text.hpp"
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

}  // namespace

DeviceBlock IpcAllocator::take(std::size_t bytes, std::size_t alignment) {
  const std::scoped_lock lock(mutex_);
  DeviceBlock block;
  block.piece = suballocate(bytes, alignment);
  block.bytes = bytes;
  try {
    if (maps_) block.mapped = map(block.piece);
  } catch (const CudaError& error) {  // thrown on every rank
    stop_mapping(error);
  }
  return block;
}

void IpcAllocator::release(const DeviceBlock& block) {
  const std::scoped_lock lock(mutex_);
  if (block.piece.slab != 0) own_.release(block.piece);
}

void IpcAllocator::resize(DeviceBlock& block, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  auto piece = bytes == 0 ? Slabs::Suballocation{} : own_.take(bytes, 1);
  if (!piece) {
    own_.grow(bytes, 1);
    piece = own_.take(bytes, 1);
  }
  release(block);
  block.piece = piece.value();
  block.bytes = bytes;
}

IpcAllocator::IpcLocation IpcAllocator::locate(const Slabs::Suballocation& piece) {
  const std::scoped_lock lock(mutex_);
  std::byte* const base = own_.base(piece.slab);
  IpcLocation own{piece.slab, piece.address - address_of(base)};
  if (team_.node_ranks().size() > 1) TRANSOM_CUDA(cudaIpcGetMemHandle, &own.handle, base);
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

std::vector<std::uintptr_t> IpcAllocator::map(const Slabs::Suballocation& piece) {
  IpcLocation own;
  all_or_none(team_, [&] { own = locate(piece); });
  const auto all = gather_on_node(team_, own);
  std::vector<std::uintptr_t> addresses(all.size(), piece.address);
  all_or_none(team_, [&] {
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i != team_.node_rank()) addresses[i] = map_remote(i, all[i]);
    }
  });
  return addresses;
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

void IpcAllocator::stop_mapping(const Error& why) {
  maps_ = false;
  if (team_.rank() != 0) return;
  warn(concat("device buffers are staged through MPI even within a node, as CUDA IPC is not to be ",
              "had: ", without_prefix(why.what())));
}

}  // namespace transom::detail::gpu
