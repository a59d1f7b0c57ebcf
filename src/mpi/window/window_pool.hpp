#pragma once

#include "core/memory/range_allocator.hpp"
#include "core/util/shards.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/sync/checked_collectives.hpp"
#include "mpi/window/window.hpp"

#include <transom/export.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail {

/// An area's windows, and the blocks carved from them. All ranks make the same calls on it.
///
/// In a *symmetric* window a block has the same size and offset on all ranks, so they find it
/// without communication. Where that would waste memory, the block goes into an *asymmetric*
/// window, in which each rank has its own size and offset. An *exposed* window is one array of the
/// application's. A window of *counters* is symmetric, and holds only signals, so that MPI can be
/// given hints for it.
class TRANSOM_EXPORT WindowPool {
 public:
  enum class Shape : std::uint8_t { symmetric, asymmetric, exposed, counters };

  struct Entry {
    Entry(const Team& team, std::uint16_t id, const WindowConfig& config,
          const SegmentRequest& size, Shape kind);
    Entry(const Team& team, std::uint16_t id, const Exposure& exposure);

    Window window;
    RangeAllocator free{0};
    Shape shape = Shape::exposed;
    std::size_t alignment = 0;
    std::size_t blocks = 0;
  };

  struct Block {
    Entry* entry = nullptr;
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };

  struct Totals {
    std::size_t bytes = 0;
    std::size_t handles = 0;
  };

  using Prepare = decltype(SegmentRequest::prepare);

  /// Makes the first window. `team` and `collectives` must outlive the pool.
  WindowPool(const Team& team, CheckedCollectives& collectives, const WindowConfig& config,
             Prepare prepare);

  /// The route that the first window took, as all later ones but the exposed do.
  [[nodiscard]] Route route() const noexcept { return route_; }

  [[nodiscard]] bool has_passive_progress() const noexcept {
    return config_.has_passive_progress.value_or(false);
  }

  /// What processors hold for their atomics on the memory of `rank`, which is on this node. Null if
  /// a route of its own has made that memory, as its handlers may not wait for a lock.
  [[nodiscard]] RankLock* atomics_lock(int rank) const noexcept {
    if (config_.segment_factory != nullptr) return nullptr;
    return &collectives_.lock_of(team_.spans_nodes() ? *team_.node_rank_of(rank)
                                                     : static_cast<std::size_t>(rank));
  }

  /// Allocates a block of `bytes` on this rank; `all_bytes` is the range over all ranks. The pool
  /// grows if it has to, and throws OutOfMemory on every rank if it cannot.
  [[nodiscard]] Block take(CallName collective, std::size_t bytes, const MinMax& all_bytes,
                           std::size_t alignment);

  /// A `take` of signals, of which all ranks have as many.
  [[nodiscard]] Block take_counters(CallName collective, std::size_t bytes, std::size_t alignment);

  [[nodiscard]] Block expose(const Exposure& exposure);

  /// Releasing an exposed block also frees its window.
  void release(const Block& block);

  /// Frees the windows that hold no block, or only those of one shape. Returns whether any was.
  bool trim(std::optional<Shape> shape = {});

  /// Gives the memory of a rank of this node back to the system, except for the `kept` blocks.
  void discard_all_but(std::span<const Block> kept, std::size_t node_rank) const;

  /// These may be called from any thread.
  [[nodiscard]] bool is_all_shared() const noexcept { return not_shared_ == 0; }
  [[nodiscard]] bool has_exposed() const;
  [[nodiscard]] const Window* window(std::uint16_t id) const {
    const std::scoped_lock lock(mutex_);
    return listed(id);
  }
  [[nodiscard]] std::array<const Window*, 2> windows(std::uint16_t one, std::uint16_t other) const {
    const std::scoped_lock lock(mutex_);
    return {listed(one), listed(other)};
  }
  [[nodiscard]] Totals totals() const;

  template <class Visit>
  void for_each_window(Visit&& visit) const {
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) visit(entry.window);
    for (const auto& [id, entry] : exposed_) visit(entry->window);
  }

 private:
  struct BlockRequest {
    Shape shape;
    std::size_t bytes;
    std::size_t most_bytes;  // on any rank
    std::size_t alignment;
  };

  [[nodiscard]] Block take(CallName collective, const BlockRequest& request);
  [[nodiscard]] Block find(CallName collective, const BlockRequest& request);
  [[nodiscard]] Entry& grow(const BlockRequest& request);
  [[nodiscard]] std::size_t wanted_size(const BlockRequest& request) const;
  Entry& add(const SegmentRequest& size, Shape shape);
  [[nodiscard]] std::uint16_t next_id() const;

  /// These need the lock.
  [[nodiscard]] const Window* listed(std::uint16_t id) const noexcept {
    return id < by_id_.size() ? by_id_[id] : nullptr;
  }
  void list(const Window& window);
  void unlist(const Window& window);

  const Team& team_;
  CheckedCollectives& collectives_;
  WindowConfig config_;
  Route route_;
  Prepare prepare_;
  mutable SpinLock mutex_;  // held to change the list, and by other threads to read it
  std::list<Entry> entries_;
  std::map<std::uint16_t, std::unique_ptr<Entry>> exposed_;
  std::vector<const Window*> by_id_;
  std::vector<std::uint16_t> free_ids_;
  std::atomic<std::size_t> not_shared_ = 0;  // windows with another route
};

}  // namespace transom::detail
