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
  /// Completes them all, and warns of any misuse that it finds.
  virtual void complete_for_area() = 0;

  /// Returns once none of them will touch that memory.
  virtual void wait_until_unused(const CopyPlan::Bounds& memory) = 0;

 protected:
  ~HeldRequests() = default;
};

/// The checked mode's state for an area: it finds conflicting requests and views of freed buffers.
/// The constructor and the destructor are collective. Any thread may call the rest.
class RaceDetector final : public AreaExtension {
 public:
  using Engines = std::vector<std::shared_ptr<HeldRequests>>;
  using Ids = std::vector<AccessTable::Id>;

  explicit RaceDetector(AreaContext& area_context);

  /// The table, locked for as long as the result lives.
  struct Locked {
    std::unique_lock<AccessTable> lock;
    AccessTable* operator->() const noexcept { return lock.mutex(); }
  };
  [[nodiscard]] Locked table() const { return {std::unique_lock(*table_)}; }

  /// Adds a request's accesses, by Side. If one conflicts, it throws CheckError and adds none.
  [[nodiscard]] std::array<Ids, 2> add_accesses(
      const std::array<std::vector<MemoryAccess>, 2>& sides);
  void release(Ids& accesses) const;

  /// Collective. Sends each access in `own` to its target on another node, which compares it with
  /// that node's table. Describes a conflict that this rank has found, if any.
  [[nodiscard]] std::optional<std::string> compare_across_nodes(
      const std::vector<MemoryAccess>& own);

  /// Returns the engine's number on this rank.
  [[nodiscard]] std::uint32_t add(const std::shared_ptr<HeldRequests>& engine);

  /// This rank's engines, including the orphans.
  [[nodiscard]] Engines engines();

  /// An orphan is a destroyed engine whose puts are still in flight. It is kept until they are
  /// known to be complete. If there are many, `adopt` completes them.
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
  std::uint32_t engine_count_ = 0;
  std::vector<std::weak_ptr<HeldRequests>> engines_;
  Engines orphans_;
};

/// Returns the application's reference to a new buffer, which the checked mode also records.
[[nodiscard]] std::shared_ptr<const Allocation> register_buffer(
    std::shared_ptr<const Allocation> buffer, std::size_t element_size, CallSite where,
    BufferRegistry::Kind kind = BufferRegistry::Kind::of_all_ranks);

}  // namespace transom::detail::checking
