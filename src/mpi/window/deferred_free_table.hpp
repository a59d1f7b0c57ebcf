#pragma once

#include "mpi/comm/reductions.hpp"
#include "mpi/sync/checked_collectives.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// Tracks which blocks are live, and which this rank has freed. A block has the same slot on all
/// ranks, so that a few words of a bitmap can tell which blocks all of them have freed.
///
/// Any thread may call `mark_freed`, `usage` and `held`. The rest is called only in collectives.
class TRANSOM_EXPORT DeferredFreeTable {
 public:
  /// What this rank has freed lately, as an operand of `allreduce_max`.
  struct FreedSet {
    MinMax words;       ///< The words of the bitmap that have changed.
    MinMax first_bits;  ///< The first of those words, which usually suffices.
  };

  struct Usage {
    std::size_t bytes = 0;
    std::size_t peak = 0;
  };

  /// Returns the slot of a new block, of which this rank uses `bytes`.
  [[nodiscard]] std::size_t add(std::size_t bytes);

  /// Marks a block as freed on this rank.
  void mark_freed(std::size_t slot) noexcept;

  /// Leaves a block out of the usage. It is for the library's own blocks, which are never freed.
  void exempt(std::size_t slot) noexcept;

  /// Blocks that are freed after this call wait for the next collective.
  [[nodiscard]] FreedSet collect_freed();

  /// Takes the `allreduce_max` of `collect_freed()`. Recycles the slots that all ranks have freed,
  /// and returns them.
  [[nodiscard]] std::span<const std::size_t> reclaim(const FreedSet& outcome, CallName collective,
                                                     CheckedCollectives& collectives);

  [[nodiscard]] Usage usage() const;

  /// The slots that this rank has not freed.
  [[nodiscard]] std::vector<std::size_t> held() const;

 private:
  void release(std::size_t word, std::uint64_t bits);

  std::size_t slots_ = 0;
  std::vector<std::size_t> free_slots_;
  std::vector<std::uint64_t> freed_;  // a bit for each slot
  MinMax changed_words_;

  mutable std::mutex mutex_;
  std::vector<std::size_t> newly_freed_;  // with room for every slot, so that drop cannot fail
  std::vector<std::optional<std::size_t>> used_bytes_;  // by slot, until it is freed
  Usage usage_;
};

}  // namespace transom::detail
