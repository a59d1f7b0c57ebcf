#pragma once

#include "core/memory/slabs.hpp"
#include "cuda/memory/device_block.hpp"
#include "cuda/runtime/runtime.hpp"
#include "mpi/comm/team.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace transom::detail::gpu {

/// Allocates device memory that the node's other ranks map by CUDA IPC. Each rank manages its own
/// slabs, and tells the node where each piece lies. `take` and `trim` use MPI's collectives.
class IpcAllocator {
 public:
  struct IpcLocation {
    Slabs::Id slab = 0;
    std::size_t offset = 0;
    cudaIpcMemHandle_t handle{};
  };

  /// `maps` must be the same on all ranks.
  IpcAllocator(const Team& team, bool maps) : team_(team), maps_(maps) {}

  /// Throws OutOfMemory on every rank if any has no room.
  [[nodiscard]] DeviceBlock take(std::size_t bytes, std::size_t alignment);
  void release(const DeviceBlock& block);

  /// Replaces a block's memory on this rank alone. Another rank of the node can then pass the
  /// result of `locate` to `map_remote`. These three are thread-safe.
  void resize(DeviceBlock& block, std::size_t bytes);
  [[nodiscard]] IpcLocation locate(const Slabs::Suballocation& piece);
  [[nodiscard]] std::uintptr_t map_remote(std::size_t node_rank, const IpcLocation& piece);

  /// Keeps the slab of a piece from being freed for as long as the result lives.
  [[nodiscard]] std::shared_ptr<const void> retain(const Slabs::Suballocation& piece) {
    const std::scoped_lock lock(mutex_);
    return own_.retain(piece.slab);
  }

  /// Frees the slabs that hold no piece, if this rank `wants` to.
  void trim(bool wants = true);

  /// Whether the node's ranks will map the next piece. After one failure, no rank tries again.
  [[nodiscard]] bool maps() const noexcept { return maps_; }
  void stop_mapping(const Error& why);

  /// Closes the mappings, which must happen before their owners free the memory. Not collective.
  void unmap() { mappings_.clear(); }

  [[nodiscard]] Slabs& own() noexcept { return own_; }

 private:
  [[nodiscard]] Slabs::Suballocation suballocate(std::size_t bytes, std::size_t alignment);
  [[nodiscard]] std::vector<std::uintptr_t> map(const Slabs::Suballocation& piece);

  const Team& team_;
  std::atomic<bool> maps_;
  std::recursive_mutex mutex_;
  Slabs own_ = device_slabs();
  std::map<std::pair<std::size_t, Slabs::Id>, Memory> mappings_;  // by node rank and slab
};

}  // namespace transom::detail::gpu
