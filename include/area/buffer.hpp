#pragma once

#include <transom/area/detail/local_access.hpp>
#include <transom/export.hpp>
#include <transom/layout/element.hpp>
#include <transom/layout/view.hpp>

#include <cstddef>
#include <memory>
#include <utility>

namespace transom {

namespace detail {

/// The part of an AllocationTable's entry that Buffer's inline code reads.
struct AllocationRecord {
  std::byte* memory = nullptr;
  std::size_t bytes = 0;
  bool on_device = false;
  const bool* is_valid = nullptr;  ///< If not null, it turns false once the memory is gone.
};

[[noreturn]] TRANSOM_EXPORT void throw_closed_source();

inline void require_valid(const bool* is_valid) {
  if (is_valid != nullptr && !*is_valid) throw_closed_source();
}

struct TRANSOM_EXPORT AllocationDeleter {
  void operator()(AllocationRecord* record) const noexcept;
};

using AllocationPtr = std::unique_ptr<AllocationRecord, AllocationDeleter>;

}  // namespace detail

/// An array from a local Area. It keeps its area alive, and any thread may free it. An engine
/// treats it like any other memory of yours, so it must outlive your requests on it.
///
/// Every kind of buffer has `data()`, a pointer to its first element; `span()`, for loads and
/// stores, which throws InvalidArgument for device memory; and `view()`, to which it also converts.
template <Element T>
class Buffer : public detail::LocalAccess<Buffer<T>, T> {
 public:
  /// An empty buffer. Assigning `{}` to a buffer frees it.
  Buffer() = default;

  /// The number of elements.
  [[nodiscard]] std::size_t size() const noexcept {
    return record_ ? record_->bytes / sizeof(T) : 0;
  }

 private:
  friend detail::Access;
  friend detail::LocalAccess<Buffer, T>;
  explicit Buffer(detail::AllocationPtr record) noexcept : record_(std::move(record)) {}

  [[nodiscard]] View<T> own() const {
    if (!record_) return {};
    detail::require_valid(record_->is_valid);
    detail::GlobalPtr ptr{detail::address_of(record_->memory)};
    if (record_->on_device) ptr.direct = &detail::device_memory;
    return detail::flat_view<T>(ptr, size());
  }

  detail::AllocationPtr record_;
};

}  // namespace transom
