#pragma once

#include "core/util/arithmetic.hpp"
#include "cuda/runtime/runtime.hpp"

#include <algorithm>
#include <vector>

namespace transom::detail::gpu {

/// Scratch memory for a stream's work, which grows by moving to a larger block. The old blocks stay
/// allocated, because queued work uses them and freeing would wait for the device.
class Scratch {
 public:
  explicit Scratch(Memory (*allocate)(std::size_t)) : allocate_(allocate) {}

  /// Returns the start of a block of at least `bytes`.
  [[nodiscard]] std::byte* reserve(std::size_t bytes) {
    if (bytes > capacity_) {
      const std::size_t larger = align_up(std::max(bytes, capacity_ + capacity_ / 2), 64 * kib);
      blocks_.push_back(allocate_(larger));
      capacity_ = larger;
    }
    return blocks_.back().get();
  }

  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  [[nodiscard]] bool begins_block(const std::byte* address) const noexcept {
    return std::ranges::any_of(blocks_,
                               [=](const Memory& block) { return block.get() == address; });
  }

 private:
  Memory (*allocate_)(std::size_t);
  std::vector<Memory> blocks_;
  std::size_t capacity_ = 0;  // of the last block
};

}  // namespace transom::detail::gpu
