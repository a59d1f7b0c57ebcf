#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/area/check/memory_access.hpp"
#include "mpi/window/window_pool.hpp"

#include <transom/area/detail/allocation.hpp>

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace transom::detail::checking {

/// Records where an area's live and recently freed buffers are. Any thread may call it.
class BufferRegistry {
 public:
  enum class Kind : std::uint8_t { of_all_ranks, of_this_rank, heap_reserve };

  BufferRegistry(const Team& team, const WindowPool& pool) noexcept : team_(team), pool_(pool) {}

  /// Returns the application's reference to the buffer. It has a reference count of its own, so the
  /// registry sees it expire even while requests keep the buffer alive.
  [[nodiscard]] std::shared_ptr<const Allocation> add(
      const std::shared_ptr<const Allocation>& buffer, std::size_t element_size, Kind kind,
      const CallSite& where);

  /// Throws CheckError if `ptr` is in a freed buffer. It never dereferences `ptr.buffer`.
  void require_alive(const Caller& caller, const GlobalPtr& ptr,
                     const CopyPlan::Bounds& bounds) const;

  /// The location of `address`, which must be in the same buffer or array as `ptr`.
  [[nodiscard]] Location location_of(const GlobalPtr& ptr, std::uintptr_t address) const;

  /// `bytes 8 to 15 of rank 1's part of buffer "inbox"`.
  [[nodiscard]] std::string describe(const Location& first, std::uint64_t bytes) const;

  /// A sentence for each buffer that the application still holds.
  [[nodiscard]] std::vector<std::string> list_alive() const;

 private:
  struct Record {
    [[nodiscard]] const RankExtent& part(int rank) const {
      return parts[parts.size() == 1 ? 0 : static_cast<std::size_t>(rank)];
    }
    [[nodiscard]] std::string title() const;
    [[nodiscard]] std::string describe(const Location& first, std::uint64_t bytes) const;

    std::weak_ptr<const Allocation> buffer;   // as the application holds it
    std::weak_ptr<const Allocation> storage;  // which keeps its address from being used again
    std::uint64_t serial;
    Kind kind;
    std::string name;
    CallSite where;
    std::uint32_t window;
    std::size_t element_size;
    std::vector<RankExtent> parts;
    std::vector<std::uintptr_t> bases;  // of the node's ranks
    bool was_freed = false;             // already at the last purge of old records
  };

  const Team& team_;
  const WindowPool& pool_;
  mutable std::mutex mutex_;
  std::unordered_map<const BufferBase*, Record> records_;
  std::uint64_t added_ = 0;
};

}  // namespace transom::detail::checking
