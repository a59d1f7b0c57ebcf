#pragma once

#include "core/memory/slabs.hpp"
#include "cuda/memory/device_block.hpp"
#include "cuda/memory/ipc_pairs.hpp"
#include "cuda/runtime/runtime.hpp"
#include "mpi/comm/team.hpp"

#include <transom/error.hpp>

#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace transom::detail::gpu {

/// Allocates device memory that the node's other ranks map by CUDA IPC. Each rank manages its own
/// slabs, and tells the node where each piece lies. `take`, `expose` and `trim` use MPI's
/// collectives.
class IpcAllocator {
 public:
  struct IpcLocation {
    Slabs::Id slab = 0;
    std::size_t offset = 0;
    cudaIpcMemHandle_t handle{};
  };

  IpcAllocator(const Team& team, IpcPairs& pairs) : team_(team), pairs_(pairs) {}

  /// Throws OutOfMemory on every rank if any has no room.
  [[nodiscard]] DeviceBlock take(std::size_t bytes, std::size_t alignment);

  /// Collective. Describes the application's memory, and maps the others' where CUDA allows.
  [[nodiscard]] DeviceBlock expose(std::uintptr_t address, std::size_t bytes);

  void release(const DeviceBlock& block);

  /// Returns memory that only this rank knows of, and that is freed with `block`. Thread-safe.
  [[nodiscard]] std::uintptr_t attach(DeviceBlock& block, std::size_t bytes);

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

  /// Closes the mappings, which must happen before their owners free the memory. Not collective.
  void unmap() {
    mappings_.clear();
    exposures_.clear();
  }

  [[nodiscard]] Slabs& own() noexcept { return own_; }

 private:
  [[nodiscard]] Slabs::Suballocation suballocate(std::size_t bytes, std::size_t alignment);
  [[nodiscard]] Slabs::Suballocation take_alone(std::size_t bytes);

  const Team& team_;
  IpcPairs& pairs_;
  std::recursive_mutex mutex_;
  Slabs own_ = device_slabs();
  std::map<std::pair<std::size_t, Slabs::Id>, Memory> mappings_;  // by node rank and slab
  std::map<std::uint64_t, std::vector<Memory>> exposures_;
  std::uint64_t last_exposure_ = 0;
};

}  // namespace transom::detail::gpu
