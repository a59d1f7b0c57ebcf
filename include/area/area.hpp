#pragma once

#include <transom/area/buffer.hpp>
#include <transom/area/buffer_options.hpp>
#include <transom/area/memory_source.hpp>
#include <transom/export.hpp>
#include <transom/layout/element.hpp>

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <string>
#include <type_traits>
#include <vector>

namespace transom {

class Heap;

namespace detail {
class AllocationTable;
}

/// What a local area has given out.
struct AreaStatistics {
  std::size_t buffers = 0;       ///< That are alive.
  std::size_t bytes_in_use = 0;  ///< In those, as they were asked for.
  std::size_t allocations = 0;   ///< So far.

  /// The most that `bytes_in_use` has been. If several threads allocate, the sum of their peaks.
  std::size_t peak_bytes = 0;
};

/// One that has not been dropped.
struct LiveBuffer {
  std::string name;     ///< From its BufferOptions.
  const void* address;  ///< Of its first element.
  std::size_t bytes;    ///< As it was asked for.
};

/// Memory that one process allocates alone. The kinds of local area differ only in their
/// MemorySource, so code that takes an `Area&` works with all of them. Any thread may call it.
class TRANSOM_EXPORT Area {
 public:
  /// Throws InvalidArgument if `source` is null.
  explicit Area(std::shared_ptr<MemorySource> source);

  Area(Area&&) noexcept = default;
  Area& operator=(Area&&) noexcept = default;
  Area(const Area&) = delete;
  Area& operator=(const Area&) = delete;
  virtual ~Area() = default;

  /// A heap belongs to its WindowArea, and cannot be moved out of it.
  Area(Heap&&) = delete;
  Area& operator=(Heap&&) = delete;

  /// Allocates `count` elements, which are not initialized. Throws InvalidArgument or OutOfMemory,
  /// and the area stays usable.
  template <Element T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count, const BufferOptions& options = {}) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<Buffer<T>>(allocate_record(count, sizeof(T), alignof(T), options));
  }

  /// Over all threads, at this moment.
  [[nodiscard]] AreaStatistics statistics() const;

  /// For leak reports, by ascending address. What `resource()` has given out is named "pmr".
  [[nodiscard]] std::vector<LiveBuffer> live_buffers() const;

  /// For `std::pmr` containers. It is valid as long as the area is, or anything that it has given
  /// out. It throws `std::bad_alloc`, and InvalidArgument if it is given back a pointer that is not
  /// its own. Throws InvalidState if the memory is a device's.
  [[nodiscard]] std::pmr::memory_resource* resource() const;

 protected:
  /// Throws InvalidState if the area was moved from.
  [[nodiscard]] MemorySource& source() const;

 private:
  friend detail::Access;
  friend class Heap;

  [[nodiscard]] detail::AllocationPtr allocate_record(std::size_t count, std::size_t element_size,
                                                      std::size_t element_alignment,
                                                      const BufferOptions& options);
  [[nodiscard]] const std::shared_ptr<detail::AllocationTable>& inside() const;

  std::shared_ptr<detail::AllocationTable> table_;
};

}  // namespace transom
