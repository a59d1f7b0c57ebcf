#pragma once

#include <transom/area/detail/local_access.hpp>
#include <transom/area/memory_source.hpp>
#include <transom/layout/element.hpp>
#include <transom/layout/view.hpp>

#include <cstddef>
#include <memory>
#include <utility>

namespace transom {

namespace detail {

/// Gives a block back to where it came from.
struct GiveBack {
  void operator()(std::byte* memory) noexcept {
    std::exchange(source, nullptr)->release(memory, bytes, alignment);
  }

  std::shared_ptr<MemorySource> source;
  std::size_t bytes = 0;
  std::size_t alignment = 0;
};

using LocalBlock = std::unique_ptr<std::byte, GiveBack>;

}  // namespace detail

/// An array from a local Area, with `data()`, `span()` and `view()`. It keeps its area alive, and
/// may be dropped on any thread. To an engine it is the application's own memory.
template <Element T>
class Buffer : public detail::LocalAccess<Buffer<T>, T> {
 public:
  /// Holds nothing: `buffer = {}` drops a buffer early.
  Buffer() = default;

  [[nodiscard]] std::size_t size() const noexcept {
    return block_ ? block_.get_deleter().bytes / sizeof(T) : 0;
  }

 private:
  friend detail::Access;
  friend detail::LocalAccess<Buffer, T>;
  explicit Buffer(detail::LocalBlock block) noexcept : block_(std::move(block)) {}

  [[nodiscard]] View<T> own() const noexcept {
    const auto& source = block_.get_deleter().source;
    detail::Place place{detail::address_of(block_.get())};
    if (source && source->is_on_device()) place.direct = &detail::device_memory;
    return detail::flat_view<T>(place, size());
  }

  detail::LocalBlock block_;
};

}  // namespace transom
