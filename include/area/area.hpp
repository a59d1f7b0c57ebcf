#pragma once

#include <transom/area/buffer.hpp>
#include <transom/area/buffer_options.hpp>
#include <transom/area/memory_source.hpp>
#include <transom/layout/element.hpp>

#include <cstddef>
#include <memory>
#include <type_traits>

namespace transom {

/// Memory that one process allocates alone. The kinds of local area differ only in their
/// MemorySource, so code that takes an `Area&` works with all of them. Any thread may call it.
class Area {
 public:
  /// Throws InvalidArgument if `source` is null.
  explicit Area(std::shared_ptr<MemorySource> source);

  Area(Area&&) noexcept = default;
  Area& operator=(Area&&) noexcept = default;
  Area(const Area&) = delete;
  Area& operator=(const Area&) = delete;
  virtual ~Area() = default;

  /// Allocates `count` elements, which are not initialized. Throws InvalidArgument or OutOfMemory,
  /// and the area stays usable.
  template <Element T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count, const BufferOptions& options = {}) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<Buffer<T>>(allocate(count, sizeof(T), alignof(T), options));
  }

 protected:
  /// Throws InvalidState if the area was moved from.
  [[nodiscard]] MemorySource& source() const;

 private:
  [[nodiscard]] detail::LocalBlock allocate(std::size_t count, std::size_t element_size,
                                            std::size_t element_alignment,
                                            const BufferOptions& options);

  std::shared_ptr<MemorySource> source_;
};

}  // namespace transom
