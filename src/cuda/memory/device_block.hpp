#pragma once

#include "core/memory/slabs.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/dma/request.hpp>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail::gpu {

class StreamContext;

/// Identifies a signal in the same way on all ranks.
struct SignalKey {
  static constexpr unsigned bits = 24;  ///< Of each field.

  std::uint32_t slot;
  std::uint32_t index;
};

/// One signal on this rank. Its value is the count in its SignalWords, plus `consumed`: the number
/// of events that streams have been made to wait for.
struct SignalState {
  SignalKey key;
  const Allocation* counters;
  std::uint64_t consumed = 0;
  StreamContext* consumer = nullptr;  ///< Those events have happened once it passes `consumed_at`.
  SequenceNumber consumed_at = 0;
};

/// A rank's record of a device buffer, or of a set of signals. It lasts until all ranks free it.
struct DeviceBlock {
  Slabs::Suballocation piece;
  std::size_t bytes = 0;
  std::vector<std::uintptr_t> mapped;  ///< Each part's address, by node rank; empty if staged.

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
