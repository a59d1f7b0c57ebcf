#pragma once

#include "core/memory/slabs.hpp"
#include "mpi/comm/team.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/dma/request.hpp>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail::gpu {

class StreamContext;
struct DeviceBlock;

/// Identifies a signal in the same way on all ranks.
struct SignalKey {
  static constexpr unsigned bits = 24;  ///< Of each field.

  std::uint32_t slot;
  std::uint32_t index;
};

/// One signal on this rank. A signal by words is all in `words`. The value of a signal by events is
/// the count in its SignalWords, plus `consumed`: the number of events that streams have been made
/// to wait for.
struct SignalState {
  SignalKey key;
  const DeviceBlock* words;
  const Allocation* counters;
  std::uint64_t awaited = 0;  ///< The highest count that has been waited for.
  std::uint64_t consumed = 0;
  StreamContext* consumer = nullptr;  ///< Those events have happened once it passes `consumed_at`.
  SequenceNumber consumed_at = 0;
  bool has_one_waiter = false;  ///< If so, no other stream will ask for those two.
};

/// A rank's record of a device buffer, or of a set of signals. It lasts until all ranks free it.
struct DeviceBlock {
  /// The address in this process of the part of `rank`, unless copies to it are staged.
  [[nodiscard]] std::optional<std::uintptr_t> base_on(const Team& team, int rank) const {
    if (rank == team.rank()) return piece.address;
    const auto node_rank = team.node_rank_of(rank);
    return node_rank ? mapped[*node_rank] : std::nullopt;
  }

  Slabs::Suballocation piece;  ///< Of no slab, if the memory is the application's.
  std::size_t bytes = 0;
  std::vector<std::optional<std::uintptr_t>> mapped;  ///< The other parts, by node rank.
  std::vector<Slabs::Suballocation> attached;         ///< Further pieces that are freed with it.
  std::uint64_t exposure = 0;                         ///< Names the mappings of exposed memory.

  std::shared_ptr<const Allocation> counters;
  std::vector<SignalState> signal_states;
};

/// A device buffer, or a set of signals. Another rank's addresses are offsets in its part.
struct DeviceAllocation final : Allocation {
  DeviceBlock* block = nullptr;  ///< Valid while the area is open.
};

/// The blocks of a device area, by their slot in its DeferredFreeTable. Thread-safe.
class DeviceBlockTable {
 public:
  void add(std::size_t slot, DeviceBlock&& block) {
    const std::scoped_lock lock(mutex_);
    if (slot >= by_slot_.size()) by_slot_.resize(slot + 1);
    by_slot_[slot] = std::make_unique<DeviceBlock>(std::move(block));
  }

  [[nodiscard]] std::unique_ptr<DeviceBlock> remove(std::size_t slot) {
    const std::scoped_lock lock(mutex_);
    return std::move(by_slot_.at(slot));
  }

  /// Returns null if there is none.
  [[nodiscard]] DeviceBlock* find(std::size_t slot) {
    const std::scoped_lock lock(mutex_);
    return slot < by_slot_.size() ? by_slot_[slot].get() : nullptr;
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<DeviceBlock>> by_slot_;
};

}  // namespace transom::detail::gpu
