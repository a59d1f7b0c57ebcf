#pragma once

#include <transom/area/area.hpp>
#include <transom/area/buffer_options.hpp>
#include <transom/area/detail/allocation.hpp>
#include <transom/area/detail/call_site.hpp>
#include <transom/area/detail/local_access.hpp>
#include <transom/export.hpp>
#include <transom/layout/element.hpp>
#include <transom/layout/view.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace transom {

namespace detail {

class HeapImpl;

struct HeapAddress {
  static constexpr unsigned serial_bits = 18;

  std::uint64_t offset : 64 - serial_bits = 0;
  /// Distinguishes the buffers that have had the same offset.
  std::uint64_t serial : serial_bits = 0;
  std::uint64_t count = 0;
  std::int32_t rank = 0;
  std::uint32_t heap = 0;  ///< Identifies the area's heap. It is 0 in a null handle.

  friend bool operator==(const HeapAddress&, const HeapAddress&) = default;
};

}  // namespace detail

/// Names a HeapBuffer to any rank of its area. It is trivially copyable, so you can put it, send
/// it, or store it in another buffer. Zeroed memory holds null handles. A handle owns nothing, so
/// keep the buffer until other ranks' requests on it are complete. The checked mode reports a
/// request through a stale handle.
template <class T>
class HeapHandle {
 public:
  /// The null handle.
  HeapHandle() = default;

  /// Whether it is not null.
  explicit operator bool() const noexcept { return address_.heap != 0; }

  /// The rank that owns the buffer.
  [[nodiscard]] int rank() const noexcept { return address_.rank; }

  /// The number of elements in the buffer.
  [[nodiscard]] std::size_t size() const noexcept { return address_.count; }

  friend bool operator==(const HeapHandle&, const HeapHandle&) = default;

 private:
  friend detail::Access;
  explicit HeapHandle(const detail::HeapAddress& address) noexcept : address_(address) {}
  [[nodiscard]] const detail::HeapAddress& inside() const noexcept { return address_; }

  detail::HeapAddress address_;
};

namespace detail {

/// These take only a block that `Heap::allocate` returned.
[[nodiscard]] TRANSOM_EXPORT HeapAddress heap_address(const Allocation& block);
[[nodiscard]] TRANSOM_EXPORT GlobalPtr heap_ptr(const Allocation& block);

}  // namespace detail

/// An array on one rank, which other ranks reach through its handle. It keeps its area alive. Any
/// thread may free it, and its memory is reused at once. Once the area is closed, the elements stay
/// at their address, but `handle()` throws InvalidState.
template <Element T>
class HeapBuffer : public detail::LocalAccess<HeapBuffer<T>, T> {
 public:
  /// An empty buffer. Assigning `{}` to a buffer frees it.
  HeapBuffer() = default;
  HeapBuffer(HeapBuffer&&) noexcept = default;
  HeapBuffer& operator=(HeapBuffer&&) noexcept = default;

  /// The number of elements.
  [[nodiscard]] std::size_t size() const noexcept { return block_ ? block_->own.count : 0; }

  /// The buffer's handle, which is null for a default-constructed or moved-from buffer.
  [[nodiscard]] HeapHandle<T> handle() const& {
    return block_ ? detail::Access::make<HeapHandle<T>>(detail::heap_address(*block_))
                  : HeapHandle<T>();
  }

  // The result would outlive a temporary buffer.
  void handle() const&& = delete;

 private:
  friend detail::Access;
  friend detail::LocalAccess<HeapBuffer, T>;
  explicit HeapBuffer(std::shared_ptr<const detail::Allocation> block) noexcept
      : block_(std::move(block)) {}

  [[nodiscard]] View<T> own() const {
    return block_ ? detail::flat_view<T>(detail::heap_ptr(*block_), size()) : View<T>();
  }

  std::shared_ptr<const detail::Allocation> block_;
};

/// The memory that `WindowAreaOptions::heap_bytes` reserved on each rank, from which a rank
/// allocates without a collective. No call communicates, and any thread may make any call. A heap
/// lives as long as its area. Through an `Area&` it allocates plain Buffers, which have no handle.
class TRANSOM_EXPORT Heap final : public Area {
 public:
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// Allocates `count` zeroed elements, aligned to a page at most. Throws OutOfMemory if they do
  /// not fit: a heap never grows.
  template <Element T>
  [[nodiscard]] HeapBuffer<T> allocate(std::size_t count, const BufferOptions& options = {},
                                       detail::CallSite where = detail::CallSite::here()) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<HeapBuffer<T>>(
        allocate(count, sizeof(T), alignof(T), options, where));
  }

  /// A view of the buffer that `handle` names, on any rank. Throws InvalidArgument if the handle is
  /// null, belongs to another area, or points outside that rank's heap.
  template <Element T>
  [[nodiscard]] View<T> view(const HeapHandle<T>& handle) const {
    return detail::flat_view<T>(locate(detail::Access::inside(handle), sizeof(T)), handle.size());
  }

  /// The size of this rank's heap.
  [[nodiscard]] std::size_t bytes_reserved() const noexcept;

  /// The bytes of this rank's heap that are not in use. Each buffer takes a multiple of 64 bytes.
  [[nodiscard]] std::size_t bytes_free() const;

 private:
  friend detail::Access;
  friend detail::Untyped;
  explicit Heap(const std::shared_ptr<detail::HeapImpl>& state);

  [[nodiscard]] std::shared_ptr<const detail::Allocation> allocate(std::size_t count,
                                                                   std::size_t element_size,
                                                                   std::size_t element_alignment,
                                                                   const BufferOptions& options,
                                                                   detail::CallSite where);
  [[nodiscard]] detail::GlobalPtr locate(const detail::HeapAddress& address,
                                         std::size_t element_size) const;

  std::shared_ptr<detail::HeapImpl> state_;  // also the Area's MemorySource
};

}  // namespace transom
