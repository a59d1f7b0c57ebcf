#include "core/memory/range_allocator.hpp"

#include "core/util/arithmetic.hpp"

#include <iterator>

namespace transom::detail {

RangeAllocator::RangeAllocator(std::size_t capacity) {
  if (capacity > 0) insert(0, capacity);
}

std::optional<std::size_t> RangeAllocator::find(std::size_t bytes, std::size_t alignment) const {
  if (bytes == 0) return 0;
  // Try a few tight ranges, which may happen to be aligned, and then one that fits at any offset.
  constexpr int tight_tries = 8;
  auto range = by_size_.lower_bound({bytes, 0});
  for (int tries = 0; range != by_size_.end(); ++tries) {
    const auto [size, offset] = *range;
    const std::size_t padding = align_up(offset, alignment) - offset;
    if (padding <= size - bytes) return offset + padding;
    range = tries < tight_tries ? std::next(range) : by_size_.lower_bound({bytes + alignment, 0});
  }
  return std::nullopt;
}

void RangeAllocator::take(std::size_t offset, std::size_t bytes) {
  if (bytes == 0) return;
  const auto range = std::prev(by_offset_.upper_bound(offset));
  const std::size_t before = offset - range->first;
  const std::size_t after = range->second - before - bytes;
  if (before > 0) {
    if (after > 0) insert(offset + bytes, after);
    change(range, range->first, before);
  } else if (after > 0) {
    change(range, offset + bytes, after);
  } else {
    erase(range);
  }
}

void RangeAllocator::release(std::size_t offset, std::size_t bytes) {
  if (bytes == 0) return;
  const auto next = by_offset_.lower_bound(offset);
  const auto previous = next == by_offset_.begin() ? by_offset_.end() : std::prev(next);
  const bool joins_next = next != by_offset_.end() && next->first == offset + bytes;
  if (joins_next) bytes += next->second;
  if (previous != by_offset_.end() && previous->first + previous->second == offset) {
    if (joins_next) erase(next);
    change(previous, previous->first, previous->second + bytes);
  } else if (joins_next) {
    change(next, offset, bytes);
  } else {
    insert(offset, bytes);
  }
}

void RangeAllocator::insert(std::size_t offset, std::size_t bytes) {
  by_offset_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void RangeAllocator::erase(ByOffset::iterator range) {
  by_size_.erase({range->second, range->first});
  by_offset_.erase(range);
}

/// Reuses both nodes, so that a steady take and release does not touch the heap.
void RangeAllocator::change(ByOffset::iterator range, std::size_t offset, std::size_t bytes) {
  auto sized = by_size_.extract({range->second, range->first});
  sized.value() = {bytes, offset};
  by_size_.insert(std::move(sized));
  auto placed = by_offset_.extract(range);
  placed.key() = offset;
  placed.mapped() = bytes;
  by_offset_.insert(std::move(placed));
}

}  // namespace transom::detail
