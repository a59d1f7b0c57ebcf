/// \file
/// Views with their types erased, as the compiled part of the library takes them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace transom::detail {

inline constexpr std::size_t max_dimensions = 8;

/// The part of an area that inline code reads. Its address identifies the area.
struct AreaBase {
  bool open = true;
  bool on_device = false;
};

/// `GlobalPtr::direct` points here for the application's own device memory. Each shared library has
/// its own copy, so use `is_on_device` and do not compare addresses.
inline constexpr AreaBase device_memory{.on_device = true};

/// The allocation that a view was taken from.
struct BufferBase : std::enable_shared_from_this<BufferBase> {
  const AreaBase* area_base = nullptr;
  std::string name;
};

/// Where a view's first element is.
struct GlobalPtr {
  /// An address in this process if `local` or `direct`, and otherwise one that only a route knows.
  std::uintptr_t address = 0;
  const BufferBase* buffer = nullptr;  ///< Null for the application's own memory.
  const AreaBase* direct = nullptr;    ///< The buffer's area, if loads and stores reach it.
  int rank = 0;                        ///< Whose part of `buffer` this is.
  bool local = true;                   ///< Whether the memory is this process's own.
};

/// A copy that is made field by field. The compiler would otherwise use wide loads, which need the
/// original in memory, and stall if it has just been stored in pieces.
[[nodiscard, gnu::always_inline]] inline GlobalPtr copy_by_fields(const GlobalPtr& ptr) noexcept {
  return {ptr.address, ptr.buffer, ptr.direct, ptr.rank, ptr.local};
}

[[nodiscard]] inline bool is_on_device(const GlobalPtr& ptr) noexcept {
  const AreaBase* const area_base = ptr.buffer != nullptr ? ptr.buffer->area_base : ptr.direct;
  return area_base != nullptr && area_base->on_device;
}

template <class T = std::byte>
[[nodiscard]] T* to_pointer(std::uintptr_t address) noexcept {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
[[nodiscard]] std::uintptr_t address_of(T* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Moves an address by a distance of either sign.
[[nodiscard]] constexpr std::uintptr_t advance(std::uintptr_t address, std::size_t steps,
                                               std::ptrdiff_t stride) noexcept {
  return address + steps * static_cast<std::uintptr_t>(stride);
}

/// The application's list of indices, read in place.
struct IndexList {
  const std::byte* data = nullptr;
  std::uint8_t width = 0;  ///< Bytes in an index: 4 or 8, or 0 where there is no list.
  bool is_signed = false;
  bool is_on_device = false;  ///< A stream engine finds that out. Only a kernel may then read it.

  explicit operator bool() const noexcept { return width != 0; }
};

/// A view or a selection.
struct ViewDescriptor {
  GlobalPtr ptr;
  std::size_t element_size = 0;
  std::size_t dimensions = 0;
  // Only the first `dimensions` are set: clearing the rest would cost more than a small copy.
  std::array<std::size_t, max_dimensions> extents;
  std::array<std::ptrdiff_t, max_dimensions> strides;  ///< In bytes.

  IndexList indices;                         ///< If given, it has `extents[selected_axis]` entries.
  std::size_t selected_axis = 0;             ///< The axis that the indices pick from.
  std::size_t selected_bound = 0;            ///< The extent of that axis before the selection.
  const BufferBase* index_buffer = nullptr;  ///< If the indices were given as an area's buffer.

  [[nodiscard]] std::span<const std::size_t> shape() const noexcept {
    return {extents.data(), dimensions};
  }

  [[nodiscard]] std::size_t size() const noexcept {
    std::size_t count = 1;
    for (const std::size_t extent : shape()) count *= extent;
    return count;
  }
};

/// Gives the C interface the untyped calls behind the templates. It is defined there.
struct Untyped;

/// Gives the library access to the private members of its public classes.
struct Access {
  template <class T, class... Args>
  [[nodiscard]] static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }
  template <class T>
  [[nodiscard, gnu::always_inline]] static const auto& inside(const T& object) {
    return object.inside();
  }
  template <class T>
  [[nodiscard, gnu::always_inline]] static ViewDescriptor descriptor(const T& view) noexcept {
    return view.descriptor();
  }
};

}  // namespace transom::detail
