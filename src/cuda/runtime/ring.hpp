#pragma once

#include "core/util/arithmetic.hpp"

#include <cstdint>
#include <deque>
#include <span>

namespace transom::detail::gpu {

/// A ring buffer of numbered chunks. It only does the arithmetic: before using a slot, the caller
/// must wait for the chunk that last occupied it.
class Ring {
 public:
  struct Slot {
    std::span<std::byte> memory;
    std::uint64_t predecessor;  ///< The latest chunk that occupied any of it, or 0.
  };

  /// `bytes` is a power of two. `memory` is null if its allocation failed.
  Ring(std::byte* memory, std::size_t bytes) : memory_(memory), bytes_(bytes) {}
  Ring() = default;

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

  /// The number of bytes used so far, which keeps growing when the ring self_copies.
  [[nodiscard]] std::uint64_t position() const noexcept { return position_; }

  /// Returns the slot for the next chunk, which may fill at most a quarter of the ring.
  [[nodiscard]] Slot next(std::size_t bytes) const {
    const std::uint64_t start = start_for(bytes);
    Slot slot{{memory_ != nullptr ? memory_ + start % bytes_ : nullptr, bytes}, evicted_};
    for (const Entry& entry : entries_) {
      if (!is_evicted(entry, start + bytes)) break;
      slot.predecessor = entry.number;
    }
    return slot;
  }

  void take(std::size_t bytes, std::uint64_t number) {
    const std::uint64_t start = start_for(bytes);
    for (; !entries_.empty() && is_evicted(entries_.front(), start + bytes); entries_.pop_front()) {
      evicted_ = entries_.front().number;
    }
    entries_.push_back({start, number});
    position_ = align_up(start + bytes, alignment);
  }

 private:
  static constexpr std::size_t alignment = 256;

  struct Entry {
    std::uint64_t start;
    std::uint64_t number;
  };

  [[nodiscard]] std::uint64_t start_for(std::size_t bytes) const noexcept {
    return position_ % bytes_ + bytes <= bytes_ ? position_ : align_up(position_, bytes_);
  }

  [[nodiscard]] bool is_evicted(const Entry& entry, std::uint64_t end) const noexcept {
    return entry.start + bytes_ < end;
  }

  std::byte* memory_ = nullptr;
  std::size_t bytes_ = 0;
  std::uint64_t position_ = 0;
  std::deque<Entry> entries_;
  std::uint64_t evicted_ = 0;
};

}  // namespace transom::detail::gpu
