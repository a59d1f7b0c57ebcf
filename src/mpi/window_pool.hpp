#pragma once

#include "core/range_allocator.hpp"
#include "mpi/agreement.hpp"
#include "mpi/ballot.hpp"
#include "mpi/team.hpp"
#include "mpi/window.hpp"

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>

namespace transom::detail {

/// An area's windows, and the blocks carved from them. All ranks make the same calls on it.
///
/// In an *even* window a block has one size and offset on all ranks, so they all find it without a
/// word. Where that would waste memory the block goes into a *lopsided* window, in which each rank
/// has the size and offset that suit it.
class WindowPool {
 public:
  enum class Shape : std::uint8_t { even, lopsided };

  struct Entry {
    Entry(const Team& team, const SegmentSize& size, Shape kind);

    Window window;
    RangeAllocator free;
    Shape shape;
    std::size_t alignment;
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

  /// Makes the first window. `team` and `agreement` must outlive the pool.
  WindowPool(const Team& team, Agreement& agreement);

  /// A block with room for `bytes` on this rank, where `all_bytes` is over all ranks. Grows if it
  /// has to, and throws OutOfMemory on every rank if it cannot.
  [[nodiscard]] Block take(Collective collective, std::size_t bytes, const Spread& all_bytes,
                           std::size_t alignment);

  void release(const Block& block);

  /// Frees the windows that hold no block. Returns whether there were any.
  bool trim();

  /// These two may be called from any thread.
  [[nodiscard]] Totals totals() const;

  template <class Visit>
  void for_each_window(Visit&& visit) const {
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) visit(entry.window);
  }

 private:
  struct Need {
    Shape shape;
    std::size_t bytes;
    std::size_t most_bytes;  // on any rank
    std::size_t alignment;
  };

  [[nodiscard]] Block find(Collective collective, const Need& need);
  [[nodiscard]] Entry& grow(const Need& need);
  [[nodiscard]] std::size_t wanted_size(const Need& need) const;
  Entry& add(const SegmentSize& size, Shape shape);
  template <class Predicate>
  bool free_empty_windows(Predicate&& chosen);

  const Team& team_;
  Agreement& agreement_;
  mutable std::mutex mutex_;  // held to change the list, and by other threads to read it
  std::list<Entry> entries_;
};

}  // namespace transom::detail
