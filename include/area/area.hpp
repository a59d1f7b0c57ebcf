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

/// What a local area has allocated.
struct AreaStatistics {
  std::size_t buffers = 0;       ///< The number of live buffers.
  std::size_t bytes_in_use = 0;  ///< Their total size, as requested.
  std::size_t allocations = 0;   ///< The number of allocations so far.

  /// The peak of `bytes_in_use`. If several threads allocate, it is the sum of their peaks.
  std::size_t peak_bytes = 0;
};

/// A buffer that has not been freed.
struct LiveBuffer {
  std::string name;     ///< The name from its BufferOptions.
  const void* address;  ///< The address of its first element.
  std::size_t bytes;    ///< Its size, as requested.
};

/// A local area: an allocator for one process. The kinds of local area differ only in their
/// MemorySource, so code that takes an `Area&` works with all of them. Any thread may call it.
class TRANSOM_EXPORT Area {
 public:
  /// Throws InvalidArgument if `source` is null.
  explicit Area(std::shared_ptr<MemorySource> source);

  Area(Area&&) noexcept = default;
  Area& operator=(Area&&) noexcept = default;
  virtual ~Area() = default;

  /// A heap belongs to its WindowArea, and cannot be moved out of it.
  Area(Heap&&) = delete;
  Area& operator=(Heap&&) = delete;

  /// Allocates `count` uninitialized elements. Throws InvalidArgument or OutOfMemory, after which
  /// the area stays usable.
  template <Element T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count, const BufferOptions& options = {}) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<Buffer<T>>(allocate_record(count, sizeof(T), alignof(T), options));
  }

  /// The current figures, summed over all threads.
  [[nodiscard]] AreaStatistics statistics() const;

  /// The live buffers by ascending address, for leak reports. Allocations made through `resource()`
  /// are named "pmr".
  [[nodiscard]] std::vector<LiveBuffer> live_buffers() const;

  /// A resource for `std::pmr` containers. It is valid as long as the area or any of its
  /// allocations is. The resource throws `std::bad_alloc` if it cannot allocate, and
  /// InvalidArgument if asked to free a pointer that is not its own. This call throws InvalidState
  /// for device memory.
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
