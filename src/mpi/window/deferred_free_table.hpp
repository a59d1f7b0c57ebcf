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

/// Which blocks are live, and which this rank has dropped. A block has the same slot on all ranks,
/// so that a few words of bits can tell which ones they have all dropped.
///
/// `drop`, `usage` and `held` may be called from any thread; the rest belongs to collectives.
class TRANSOM_EXPORT DeferredFreeTable {
 public:
  /// This rank's news, for the ballot of a collective.
  struct FreedSet {
    MinMax words;       ///< The words of the bitmap that have changed.
    MinMax first_bits;  ///< The first of those, which settles the usual case at once.
  };

  struct Usage {
    std::size_t bytes = 0;
    std::size_t peak = 0;
  };

  /// Returns the slot of a new block, of which this rank uses `bytes`.
  [[nodiscard]] std::size_t enter(std::size_t bytes);

  void drop(std::size_t slot) noexcept;

  /// For a block that is the library's own, and never dropped: leaves it out of the usage.
  void exempt(std::size_t slot) noexcept;

  /// Later drops wait for the next collective.
  [[nodiscard]] FreedSet collect_freed();

  /// Given the outcome of a vote on `collect_freed()`, frees the slots that all have dropped, and
  /// returns them.
  [[nodiscard]] std::span<const std::size_t> reclaim(const FreedSet& outcome, CallName collective,
                                                     CheckedCollectives& collectives);

  [[nodiscard]] Usage usage() const;

  /// The slots that this rank has not dropped.
  [[nodiscard]] std::vector<std::size_t> held() const;

 private:
  void release(std::size_t word, std::uint64_t bits);

  std::size_t slots_ = 0;
  std::vector<std::size_t> free_slots_;
  std::vector<std::uint64_t> dropped_;  // a bit for each slot
  MinMax changed_words_;

  mutable std::mutex mutex_;
  std::vector<std::size_t> newly_dropped_;  // with room for every slot, so that drop cannot fail
  std::vector<std::optional<std::size_t>> used_bytes_;  // by slot, until it is dropped
  Usage usage_;
};

}  // namespace transom::detail
