#pragma once

#include "mpi/area/area_context.hpp"
#include "mpi/area/check/access_table.hpp"
#include "mpi/area/check/buffer_registry.hpp"
#include "mpi/area/check/heap_stamps.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail {
class EngineImpl;
}

namespace transom::detail::checking {

class CheckedEngine;

/// An area's part in the checked mode. Building and destroying one are collective, and any thread
/// may call it.
class RaceDetector {
 public:
  using Ids = std::vector<AccessTable::Id>;

  explicit RaceDetector(AreaContext& parts);

  /// The table, locked for as long as the result lives.
  struct Locked {
    std::unique_lock<AccessTable> lock;
    AccessTable* operator->() const noexcept { return lock.mutex(); }
  };
  [[nodiscard]] Locked table() const { return {std::unique_lock(*table_)}; }

  /// Enters the claims of both ends of a request. If one conflicts, it throws CheckError instead.
  [[nodiscard]] std::array<Ids, 2> grant(const std::array<std::vector<MemoryAccess>, 2>& ends);
  void release(Ids& accesses) const;

  /// Collective. Shows each target the claims that stand on other nodes, and returns a conflict.
  [[nodiscard]] std::optional<std::string> compare_across_nodes(
      const std::vector<MemoryAccess>& own);

  [[nodiscard]] std::shared_ptr<CheckedEngine> inspect(EngineImpl& engine);

  /// Those of this rank's engines, and of the ones that have left puts on their way.
  [[nodiscard]] std::vector<std::shared_ptr<CheckedEngine>> engines();

  /// Returns once no request that is held back will touch that memory.
  void give_back(std::span<const std::byte> memory);

  /// Keeps the inspector of an engine that has gone, until its puts are known to have landed.
  void adopt(std::shared_ptr<CheckedEngine> orphan);
  void keep_orphan(std::shared_ptr<CheckedEngine> orphan);  ///< Without completing any.
  [[nodiscard]] std::vector<std::shared_ptr<CheckedEngine>> take_orphans();

  /// Completes the requests of the engines that have gone, or of all. None may be in use.
  void complete_orphans();
  void complete_all();

  AreaContext& context;
  BufferRegistry buffers;
  std::shared_ptr<HeapStamps> stamps;  ///< If there is a heap.

 private:
  [[nodiscard]] std::string describe_conflict(const MemoryAccess& later,
                                              const MemoryAccess& earlier) const;

  ShmSegment segment_;
  AccessTable* table_;
  std::atomic<bool> has_overflowed_ = false;
  std::mutex mutex_;
  std::uint32_t engines_ = 0;
  std::vector<std::weak_ptr<CheckedEngine>> checked_engines_;
  std::vector<std::shared_ptr<CheckedEngine>> orphans_;
};

}  // namespace transom::detail::checking
