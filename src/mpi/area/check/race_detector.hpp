#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/area/check/access_table.hpp"
#include "mpi/area/check/buffer_registry.hpp"
#include "mpi/area/check/heap_stamps.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail::checking {

/// The requests that one engine holds back in the checked mode.
class HeldRequests {
 public:
  /// Completes them all, and warns of any fault that it finds.
  virtual void complete_for_area() = 0;

  /// Returns once none of them will touch that memory.
  virtual void give_back(const CopyPlan::Bounds& memory) = 0;

 protected:
  ~HeldRequests() = default;
};

/// An area's part in the checked mode. Building and destroying one are collective, and any thread
/// may call it.
class RaceDetector final : public AreaExtension {
 public:
  using Engines = std::vector<std::shared_ptr<HeldRequests>>;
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

  /// Returns the engine's number on this rank.
  [[nodiscard]] std::uint32_t add(const std::shared_ptr<HeldRequests>& engine);

  /// Those of this rank's engines, and of the ones that have left puts on their way.
  [[nodiscard]] Engines engines();

  /// Keeps the inspector of an engine that has gone, until its puts are known to have landed.
  void adopt(std::shared_ptr<HeldRequests> orphan);
  void keep_orphan(std::shared_ptr<HeldRequests> orphan);  ///< Without completing any.
  [[nodiscard]] Engines take_orphans();

  void complete_orphans() override;
  void before_revoke(std::span<const std::byte> array) override;
  void drain() override;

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
  std::vector<std::weak_ptr<HeldRequests>> checked_engines_;
  Engines orphans_;
};

/// Returns the application's hold on a new buffer. In the checked mode it also records the buffer.
[[nodiscard]] std::shared_ptr<const Allocation> register_buffer(
    std::shared_ptr<const Allocation> buffer, std::size_t element_size, CallSite where,
    BufferRegistry::Kind kind = BufferRegistry::Kind::of_all_ranks);

}  // namespace transom::detail::checking
