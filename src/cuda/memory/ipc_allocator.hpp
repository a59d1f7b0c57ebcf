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

/// This rank's slabs, and its mappings of its neighbours'. Each rank carves and grows for itself,
/// and tells its node where a piece is. `take` and `trim` use MPI's collectives.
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

  /// Gives a block other memory, or none, on this rank alone. A neighbour can then `reach` what
  /// `locate` returns. Any thread may call these three.
  void resize(DeviceBlock& block, std::size_t bytes);
  [[nodiscard]] IpcLocation locate(const Slabs::Suballocation& piece);
  [[nodiscard]] std::uintptr_t map_remote(std::size_t node_rank, const IpcLocation& piece);

  /// Frees the slabs that hold no piece, if this rank `wants` to.
  void trim(bool wants = true);

  /// Whether neighbours map the next piece. Once that has failed anywhere, no rank tries again.
  [[nodiscard]] bool maps() const noexcept { return maps_; }
  void stop_mapping(const Error& why);

  /// Closes the mappings, which must come before their owners free them. Not collective.
  void unmap() { mappings_.clear(); }

  [[nodiscard]] Slabs& own() noexcept { return own_; }

 private:
  [[nodiscard]] Slabs::Suballocation suballocate(std::size_t bytes, std::size_t alignment);
  [[nodiscard]] std::vector<std::uintptr_t> map(const Slabs::Suballocation& piece);

  const Team& team_;
  std::atomic<bool> maps_;
  std::recursive_mutex mutex_;
  Slabs own_ = device_slabs();
  std::map<std::pair<std::size_t, Slabs::Id>, Memory> mappings_;  // by neighbour and slab
};

}  // namespace transom::detail::gpu
