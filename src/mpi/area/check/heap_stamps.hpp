#pragma once

#include <transom/area/heap.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace transom::detail::checking {

/// Finds handles that have outlived their buffers. Beside its heap each rank keeps a stamp for
/// every place at which a buffer can begin: the serial number of the buffer that is there. Any
/// thread may call it.
class HeapStamps {
 public:
  using Stamp = std::uint32_t;

  /// Where a stamp is, and what it is while the buffer lives.
  struct Expectation {
    GlobalPtr ptr;
    Stamp stamp;
    std::size_t bytes;  ///< Of the buffer.
  };

  /// Collective.
  HeapStamps(const std::shared_ptr<AreaImpl>& area, const Allocation& reserve);

  /// For this rank's own buffers.
  void stamp(const HeapAddress& buffer) const noexcept;
  void erase(const HeapAddress& buffer) const noexcept;

  /// A view keeps no serial number, so this remembers which handle each was last taken from.
  void note_view(const HeapAddress& handle, std::size_t element_size);

  /// Empty unless `ptr` is in a view that was taken from a handle.
  [[nodiscard]] std::optional<Expectation> expectation_of(const GlobalPtr& ptr) const;

 private:
  struct Viewed {
    std::size_t bytes;
    Stamp stamp;
  };

  void write(const HeapAddress& buffer, Stamp stamp) const noexcept;

  const Allocation& reserve_;
  std::shared_ptr<const Allocation> stamps_;
  mutable std::mutex mutex_;
  std::map<std::pair<int, std::size_t>, Viewed> viewed_;  // by rank and offset; none overlap
};

}  // namespace transom::detail::checking
