#pragma once

#include <transom/export.hpp>

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace transom::detail {

/// Allocates ranges of `[0, capacity)` by best fit, and merges adjacent free ones. Its metadata
/// lies outside the memory, and the same calls always give the same offsets. Not thread-safe.
class TRANSOM_EXPORT RangeAllocator {
 public:
  explicit RangeAllocator(std::size_t capacity);

  /// Where `bytes` would fit at a multiple of `alignment`, which is a power of two.
  [[nodiscard]] std::optional<std::size_t> find(std::size_t bytes, std::size_t alignment) const;

  /// Allocates the range that `find` has just returned.
  void take(std::size_t offset, std::size_t bytes);

  /// Frees a range that was taken.
  void release(std::size_t offset, std::size_t bytes);

 private:
  using ByOffset = std::map<std::size_t, std::size_t>;

  void insert(std::size_t offset, std::size_t bytes);
  void erase(ByOffset::iterator range);
  void change(ByOffset::iterator range, std::size_t offset, std::size_t bytes);

  ByOffset by_offset_;                                     // free ranges: offset to size
  std::set<std::pair<std::size_t, std::size_t>> by_size_;  // the same, as size and offset
};

}  // namespace transom::detail
