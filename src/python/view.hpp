/// \file
/// `transom.View`, and how other objects become one.
#pragma once

#include "python/call.hpp"

#include <cstddef>
#include <cstring>
#include <span>

namespace transom::python {

/// A layout that keeps its memory and its indices alive. It never changes once Python has it.
struct View {
  /// Further axes stay unset, as clearing the whole layout would slow a small put.
  View() noexcept {
    std::memset(&layout, 0, offsetof(transom_view, extents));
    layout.extents[0] = 1;
    layout.strides[0] = 0;
  }

  [[nodiscard]] std::size_t axes() const noexcept {
    return static_cast<std::size_t>(layout.dimensions);
  }
  [[nodiscard]] bool is_selected(std::size_t axis) const noexcept {
    return layout.indices.type != 0 && std::cmp_equal(axis, layout.selected_axis);
  }
  [[nodiscard]] std::size_t extent(std::size_t axis) const noexcept {
    return is_selected(axis) ? layout.indices.count : layout.extents[axis];
  }
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::size_t bytes() const noexcept;

  transom_view layout;
  nb::object owner;     ///< Of the memory.
  nb::object indices;   ///< A private copy, which nobody can change after its check.
  nb::object producer;  ///< The device array that it came from, to order with streams.
  const Activity* area =
      nullptr;  ///< That of a buffer or a distributed array, which `owner` keeps.
  bool is_writable = true;
};

/// The block of memory that a view keeps alive, which for a slice is the whole array's.
struct Footprint {
  const void* block = nullptr;  ///< Identifies it.
  std::size_t bytes = 0;
};

[[nodiscard]] Footprint footprint_of(const View& view);

/// Who is given an array.
struct Consumer {
  const char* call;
  const Activity* area = nullptr;  ///< If given, views of other areas are refused.
  nb::handle stream =
      nb::none();  ///< A stream engine's, which must wait for a device array's work.
};

/// A view of a View, a buffer, or an array that has the buffer protocol or DLPack. It copies
/// nothing.
[[nodiscard]] View view_of(nb::handle array, const Consumer& consumer);

/// The same, but raises InvalidArgument, naming the `role` of the array, if it is read-only.
[[nodiscard]] View writable_view_of(nb::handle array, const Consumer& consumer, const char* role);

/// Raises InvalidArgument, naming both dtypes, unless they are the same.
void require_same_dtype(const char* call, transom_type to, transom_type from);

/// What NumPy's `view[key]` gives, but with a selection in place of a copy.
[[nodiscard]] View subscript(const View& view, nb::handle key);

/// The module `transom._arrays`, which knows the dtypes and does the seldom needed conversions.
[[nodiscard]] nb::handle arrays_module();

}  // namespace transom::python
